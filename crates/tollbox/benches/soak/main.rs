//! Loads a server of its own for long, and far past its capacity, and reports how it held. Exits with 1 if it did not.
//!
//! ```text
//! cargo bench --bench soak -- [--jobs 200000] [--seconds 12] [PART…]
//! ```
#![allow(clippy::unwrap_used)]

#[path = "../../tests/e2e/cap.rs"]
mod cap;
mod census;
#[path = "../common/mod.rs"]
mod common;
mod flood;
mod generator;
mod jobs;
mod limits;
mod mixed;
mod server;
mod sessions;
mod soak;
mod watch;
mod worst;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use soak::{Part, Soak};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut soak = Soak::parse();
    soak.data_dir = common::from_caller(&soak.data_dir);
    tollbox_sandbox::raise_descriptor_limit();
    println!("| Check | Found |\n|---|---|");
    for part in Part::value_variants().iter().filter(|part| soak.parts.is_empty() || soak.parts.contains(part)) {
        match part {
            Part::Mixed => mixed::run(&soak).await,
            Part::Sessions => sessions::run(&soak).await,
            Part::Overload => flood::overload(&soak).await,
            Part::Fairness => flood::fairness(&soak).await,
            Part::Limits => limits::run(&soak).await,
            Part::Worst => worst::run(&soak).await,
        }
    }
    ExitCode::from(u8::from(soak.has_failed.get()))
}
