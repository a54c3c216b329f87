use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use super::benchmark::Benchmark;
use super::breakdown::Breakdown;
use super::jobs::Samples;
use super::problems::Problems;
use crate::commands::batch::{JobSource, Runner};
use crate::commands::client::JobOptions;
use crate::commands::say;

#[derive(Args)]
pub struct Eval {
    /// humaneval, mbpp, evalplus, humanevalpack, multipl-e, mceval, bigcodebench or livecodebench
    benchmark: String,
    /// The benchmark's own file (JSON Lines, JSON or Parquet, perhaps gzipped), or a folder of them
    problems: PathBuf,
    /// A model's answers, each with a `task_id` and a `completion` or `solution`
    #[arg(required_unless_present = "references", conflicts_with = "references")]
    samples: Option<PathBuf>,
    /// Judge the benchmark's own solutions
    #[arg(long)]
    references: bool,
    /// The field of a sample that holds its code, if it has an unusual name
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    #[command(flatten)]
    job: JobOptions,
    #[command(flatten)]
    runner: Runner,
}

impl Eval {
    pub async fn execute(self) -> Result<ExitCode> {
        let catalogue = self.runner.destination.sandboxing.storage.catalogue()?;
        let benchmark = Benchmark::named(&catalogue, &self.benchmark)?;
        let problems = Problems::read(&self.problems, &benchmark)
            .with_context(|| format!("cannot use {}", self.problems.display()))?;
        let beside = self.samples.clone().unwrap_or_else(|| format!("{}-references.jsonl", benchmark.name).into());
        ensure!(self.samples.is_none() || beside.is_file(), "cannot read {}: it is not a file", beside.display());
        let output = self.runner.output(Some(&beside))?;
        let (path, field) = (self.samples.as_deref(), self.field.as_deref());
        let samples = Samples {
            catalogue: &catalogue,
            benchmark: &benchmark,
            problems: &problems,
            path,
            field,
            options: &self.job,
        };
        ensure!(samples.lines()?.next().transpose()?.is_some(), "{} holds no samples", beside.display());

        let mut breakdown = Breakdown::default();
        let summary = self.runner.execute(&samples, &output, |record| breakdown.add(record, &catalogue)).await?;
        if self.runner.json {
            let mut all = json!(summary);
            (all["problems"], all["languages"]) = (problems.len().into(), json!(breakdown));
            say(all);
        } else {
            breakdown.print();
            say(format_args!("\n{summary}"));
        }
        if summary.tasks < problems.len() {
            eprintln!("Only {} of the {} problems have a sample.", summary.tasks, problems.len());
        }
        Ok(summary.exit_code())
    }
}
