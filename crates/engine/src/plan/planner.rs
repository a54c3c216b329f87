use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::program::Program;
use super::project::ProjectPlan;
use super::suite::{self, TestPlan};
use super::verify::{self, VerifyPlan};
use super::{cases, patterns};
use crate::analysis::Analyzer;
use crate::error::Result;
use crate::job::{Job, Task};
use crate::limits::{Extras, JobLimits};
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
    /// The checker's and the interactor's.
    pub judges: [Option<Target>; 2],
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
        Task::Test(suite) => suite::validate(&targets.code, &targets.judges, submission, suite),
        Task::Project(project) => ProjectPlan::new(&targets.code, &targets.layouts, submission, project)?.time_needed(),
    }
}

pub fn extras(Job { submission, task }: &Job, Targets { code, .. }: &Targets) -> Result<Extras> {
    let runs = match task {
        Task::Test(suite) => cases::limits(code, submission, suite)?,
        _ => vec![code.policy.allow(&submission.limits)?],
    };
    Ok(Extras { cases: runs.len() as u64, allowances: runs.iter().map(JobLimits::extra_allowances).sum() })
}

/// Does the work that a caller can make costly: parsing source code and compiling globs.
pub async fn plan(
    Job { submission, task }: &Job,
    targets: &Targets,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<Plan> {
    patterns::check_syntax(&submission.artifacts).await?;
    let Targets { code: target, judges, layouts } = targets;
    Ok(match task {
        Task::Run { stdin } => Plan::Run(Program::plain(target, submission)?, stdin.clone()),
        Task::Check => Plan::Check(Program::for_checking(target, submission)?),
        Task::Verify(tests) => Plan::Verify(verify::plan(target, submission, tests, analyzer, caller).await?),
        Task::Test(suite) => Plan::Test(suite::plan(target, judges, submission, suite, analyzer, caller).await?.into()),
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
                let judges = plan.judges.iter().flatten().map(|judge| &judge.program);
                judges.chain([&plan.program]).map(|program| program.folder.source_bytes).sum()
            }
        }
    }
}
