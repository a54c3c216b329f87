//! Times tollbox over HTTP beside the bare toolchain and a cold bubblewrap, interleaved in one run.
//!
//! ```text
//! cargo bench --bench speed -- [--dataset humaneval.jsonl.gz] [--data-dir DIRECTORY] [GROUP…]
//! ```
#![allow(clippy::unwrap_used)]

mod bare;
mod batch;
mod cases;
mod cluster;
#[path = "../common/mod.rs"]
mod common;
mod contenders;
mod dialects;
mod languages;
mod measure;
mod memory;
mod options;
mod payments;
mod problems;
mod projects;
mod python;
mod scaling;
mod sessions;

use clap::Parser;
use contenders::Bench;
use options::Options;

type Group = fn(&Bench);

const GROUPS: &[(&str, Group)] = &[
    ("python", python::hello),
    ("sustained", python::sustained),
    ("cpu", python::cpu),
    ("dataset", python::dataset),
    ("cases", python::cases),
    ("compiled-cases", cases::compiled),
    ("shared-process", cases::shared_process),
    ("programs", python::programs),
    ("hellos", languages::hellos),
    ("javascript", languages::javascript_sustained),
    ("builds", languages::builds),
    ("projects", projects::against_bare),
    ("second-environment", projects::second_environment),
    ("stored-problem", problems::stored),
    ("interactor", problems::interactive),
    ("sessions", sessions::cells),
    ("idle-sessions", sessions::idle),
    ("memory", memory::idle),
    ("batch", batch::memory),
    ("dialects", dialects::against_native),
    ("tenfold", scaling::tenfold),
    ("challenges", payments::challenges),
    ("paid", payments::paid_call),
    ("keys", payments::key_calls),
    ("cluster", cluster::cluster),
];

#[derive(Parser)]
struct Arguments {
    /// The groups of rows to measure [default: all]
    #[arg(value_parser = GROUPS.iter().map(|group| group.0).collect::<Vec<_>>())]
    groups: Vec<String>,
    #[command(flatten)]
    options: Options,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Arguments { groups, options, .. } = Arguments::parse();
    let bench = Bench::start(options);
    println!("| Work | tollbox | bare | ratio (spread) | target | bubblewrap |\n|---|---|---|---|---|---|");
    let wanted = |name: &str| groups.is_empty() || groups.iter().any(|group| group == name);
    GROUPS.iter().filter(|(name, _)| wanted(name)).for_each(|(_, group)| group(&bench));
}
