//! Times tollbox over HTTP beside the bare toolchain and a cold bubblewrap, interleaved in one run.
//!
//! ```text
//! cargo bench --bench speed -- [--dataset humaneval.jsonl.gz] [--data-dir FOLDER] [GROUP…]
//! ```
#![allow(clippy::unwrap_used)]

mod bare;
mod batch;
mod cluster;
#[path = "../common/mod.rs"]
mod common;
mod contenders;
mod dialects;
mod languages;
mod measure;
mod memory;
mod payments;
mod python;
mod scaling;

use std::path::PathBuf;

use clap::Parser;
use contenders::Bench;

type Group = fn(&Bench);

const GROUPS: &[(&str, Group)] = &[
    ("python", python::hello),
    ("sustained", python::sustained),
    ("dataset", python::dataset),
    ("cases", python::cases),
    ("programs", python::programs),
    ("hellos", languages::hellos),
    ("javascript", languages::javascript_sustained),
    ("builds", languages::builds),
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
pub struct Options {
    /// The groups of rows to measure [default: all]
    #[arg(value_parser = GROUPS.iter().map(|group| group.0).collect::<Vec<_>>())]
    groups: Vec<String>,
    /// Python problems in HumanEval's format, as JSON Lines, gzipped or not
    #[arg(long)]
    dataset: Option<PathBuf>,
    /// The server's data folder, with any installed languages
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/data"))]
    data_dir: PathBuf,
    /// The languages of the `hellos` group, with commas between [default: all]
    #[arg(long)]
    only: Option<String>,
    /// How long each contender of a throughput row runs
    #[arg(long, default_value_t = 20)]
    seconds: u64,
    /// The lines of the `batch` group
    #[arg(long, default_value_t = 100_000)]
    batch_lines: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let bench = Bench::start(Options::parse());
    println!("| Work | tollbox | bare | ratio (spread) | target | bubblewrap |\n|---|---|---|---|---|---|");
    let wanted = |name: &str| bench.options.groups.is_empty() || bench.options.groups.iter().any(|group| group == name);
    GROUPS.iter().filter(|(name, _)| wanted(name)).for_each(|(_, group)| group(&bench));
}
