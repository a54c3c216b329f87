//! One run: its flags, and the rows that it reports.

use std::cell::Cell;
use std::fmt::Display;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Mixed,
    Sessions,
    Overload,
    Fairness,
    Limits,
    Worst,
}

#[derive(Parser)]
pub struct Soak {
    /// [default: all]
    pub parts: Vec<Part>,
    /// How many jobs the mixed part runs after its warm-up
    #[arg(long, default_value_t = 200_000)]
    pub jobs: usize,
    /// How many sessions are opened and abandoned [default: 5000, or 100 with --short]
    #[arg(long)]
    pub sessions: Option<usize>,
    /// How long each flood lasts
    #[arg(long, default_value_t = 12)]
    pub seconds: u64,
    /// One round of each flood, no wait for the pools to empty, and speed and memory reported but not judged
    #[arg(long)]
    pub short: bool,
    /// Send only the worst inputs whose names contain this
    #[arg(long, default_value = "")]
    pub only: String,
    /// The server's data folder. The jobs need Python, Node, Bash, C, C++ and Java
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/data"))]
    pub data_dir: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(skip)]
    pub has_failed: Cell<bool>,
}

impl Soak {
    pub fn rounds(&self) -> u64 {
        if self.short { 1 } else { 5 }
    }

    /// A row that must hold on any machine.
    pub fn fact(&self, what: &str, found: impl Display, holds: bool) {
        println!("| {what} | {found}{} |", if holds { "" } else { ", **missed**" });
        self.has_failed.set(self.has_failed.get() || !holds);
    }

    /// A row about speed or memory.
    pub fn figure(&self, what: &str, found: impl Display, holds: bool) {
        self.fact(what, found, holds || self.short);
    }
}
