//! The flags that the groups read.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub struct Options {
    /// Python problems in HumanEval's format, as JSON Lines, gzipped or not
    #[arg(long)]
    pub dataset: Option<PathBuf>,
    /// The server's data directory, with any installed languages
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/data"))]
    pub data_dir: PathBuf,
    /// The languages of the `hellos` group, with commas between [default: all]
    #[arg(long)]
    pub only: Option<String>,
    /// How long each contender of a throughput row runs
    #[arg(long, default_value_t = 20)]
    pub seconds: u64,
    /// The lines of the `batch` group
    #[arg(long, default_value_t = 100_000)]
    pub batch_lines: usize,
}
