use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::jobs::{JobFile, JobSource};
use super::runner::Runner;
use crate::commands::say;

#[derive(Args)]
pub struct Batch {
    /// JSON Lines, or - for standard input. A line is {"type": "execute", "multi", "verify", "test", "check" or "project", …its body}
    jobs: PathBuf,
    #[command(flatten)]
    runner: Runner,
}

impl Batch {
    pub async fn execute(self) -> Result<ExitCode> {
        ensure!(self.jobs == Path::new("-") || self.jobs.exists(), "there is no file {}", self.jobs.display());
        let output = self.runner.output(Some(&self.jobs).filter(|jobs| jobs.is_file()))?;
        let jobs = JobFile::open(&self.jobs).with_context(|| format!("cannot read {}", self.jobs.display()))?;
        ensure!(jobs.lines()?.next().is_some(), "{} holds no jobs", self.jobs.display());
        let summary = self.runner.execute(&jobs, &output, |_| {}).await?;
        say(if self.runner.json { serde_json::to_string(&summary)? } else { summary.to_string() });
        Ok(summary.exit_code())
    }
}
