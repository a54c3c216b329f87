use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::patterns;
use super::program::Program;
use super::project::ProjectPlan;
use super::suite::{self, TestPlan};
use super::verify::{self, VerifyPlan};
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::job::{Job, Task};
use crate::registry::Target;

pub enum Plan {
    Run(Program, Bytes),
    Check(Program),
    Verify(VerifyPlan),
    Test(Box<TestPlan>),
    Project(Box<ProjectPlan>),
}

/// The toolchains of one job.
#[derive(Clone)]
pub struct Targets {
    pub code: Target,
    pub checker: Option<Target>,
    /// For a project, the languages of its environment that can test one.
    pub layouts: Vec<Target>,
}

/// Makes the checks that cost no more than reading the request did.
///
/// Returns the longest that the job's builds and one run can take.
pub fn validate(Job { submission, task }: &Job, targets: &Targets) -> Result<Duration> {
    match task {
        Task::Run { .. } => Ok(Program::plain(&targets.code, submission)?.time_needed()),
        Task::Check => Ok(Program::for_checking(&targets.code, submission)?.build_time()),
        Task::Verify(tests) => verify::validate(&targets.code, submission, tests),
        Task::Test(suite) => suite::validate(&targets.code, targets.checker.as_ref(), submission, suite),
        Task::Project(project) => ProjectPlan::new(&targets.code, &targets.layouts, submission, project)?.time_needed(),
    }
}

/// Does the work that a caller can make costly: parsing source code and compiling globs.
pub async fn plan(
    Job { submission, task }: &Job,
    targets: &Targets,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<Plan> {
    patterns::check_syntax(&submission.artifacts).await?;
    let Targets { code: target, checker, layouts } = targets;
    Ok(match task {
        Task::Run { stdin } => Plan::Run(Program::plain(target, submission)?, stdin.clone()),
        Task::Check => Plan::Check(Program::for_checking(target, submission)?),
        Task::Verify(tests) => Plan::Verify(verify::plan(target, submission, tests, analyzer, caller).await?),
        Task::Test(suite) => {
            Plan::Test(suite::plan(target, checker.as_ref(), submission, suite, analyzer, caller).await?.into())
        }
        Task::Project(project) => {
            Plan::Project(ProjectPlan::new(target, layouts, submission, project)?.checked()?.into())
        }
    })
}

impl Plan {
    /// The bytes of source code and instructions that planning wrote.
    pub fn generated_bytes(&self) -> usize {
        match self {
            Self::Run(..) | Self::Check(_) | Self::Project(_) => 0,
            Self::Verify(plan) => {
                plan.runs.iter().map(|run| run.program.folder.source_bytes + run.instructions.len()).sum()
            }
            Self::Test(plan) => {
                plan.program.folder.source_bytes + plan.checker.as_ref().map_or(0, |(it, _)| it.folder.source_bytes)
            }
        }
    }
}
