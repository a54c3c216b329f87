//! Loads a server of its own for long, and far past its capacity, and reports how it held. Exits with 1 if it did not.
//!
//! ```text
//! cargo bench --bench soak -- [--jobs 200000] [--seconds 12] [PART…]
//! ```
#![allow(clippy::unwrap_used)]

mod census;
#[path = "../common/mod.rs"]
mod common;
mod flood;
mod generator;
mod jobs;
mod limits;
mod mixed;
mod server;

use std::cell::Cell;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Mixed,
    Overload,
    Fairness,
    Limits,
}

#[derive(Parser)]
pub struct Soak {
    /// [default: all]
    parts: Vec<Part>,
    /// How many jobs the mixed part runs after its warm-up
    #[arg(long, default_value_t = 200_000)]
    jobs: usize,
    /// How long each flood lasts
    #[arg(long, default_value_t = 12)]
    seconds: u64,
    /// One round of each flood, no wait for the pools to empty, and speed and memory reported but not judged
    #[arg(long)]
    short: bool,
    /// The server's data folder. The jobs need Python, Node, Bash and C
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/data"))]
    data_dir: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(skip)]
    has_failed: Cell<bool>,
}

impl Soak {
    fn rounds(&self) -> u64 {
        if self.short { 1 } else { 5 }
    }

    /// A row that must hold on any machine.
    fn fact(&self, what: &str, found: impl Display, holds: bool) {
        println!("| {what} | {found}{} |", if holds { "" } else { ", **missed**" });
        self.has_failed.set(self.has_failed.get() || !holds);
    }

    /// A row about speed or memory.
    fn figure(&self, what: &str, found: impl Display, holds: bool) {
        self.fact(what, found, holds || self.short);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut soak = Soak::parse();
    soak.data_dir = common::from_caller(&soak.data_dir);
    tollbox_sandbox::raise_descriptor_limit();
    println!("| Check | Found |\n|---|---|");
    for part in Part::value_variants().iter().filter(|part| soak.parts.is_empty() || soak.parts.contains(part)) {
        match part {
            Part::Mixed => mixed::run(&soak).await,
            Part::Overload => flood::overload(&soak).await,
            Part::Fairness => flood::fairness(&soak).await,
            Part::Limits => limits::run(&soak).await,
        }
    }
    ExitCode::from(u8::from(soak.has_failed.get()))
}
