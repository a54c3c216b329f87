//! A job between its acceptance and its answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, internal};
use crate::judge::{TestPlan, VerifyPlan};
use crate::memory::Memory;
use crate::registry::{Registry, Target};
use crate::run::Program;
use crate::{
    Console, Job, Outcome, RemoteJob, Requirement, Slot, Source, Task, TestReport, Verification, Workers, parsing,
};

/// A job that nothing is wrong with.
pub struct Plan(Work);

enum Work {
    Run(Program, Bytes, Option<Console>),
    Check(Program),
    Verify(VerifyPlan),
    Test(Box<TestPlan>),
    Remote(Box<RemoteJob>, Arc<dyn Workers>, Arc<Memory>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Ran(Outcome),
    Verified(Verification),
    Tested(TestReport),
}

impl Plan {
    pub(crate) async fn new(registry: Arc<Registry>, target: Target, Job { submission, task }: Job) -> Result<Self> {
        let code_size = if let Source::Code(code) = &submission.source { code.len() } else { 0 };
        Ok(Self(match task {
            Task::Run { stdin } => Work::Run(Program::plain(target, submission)?, stdin, None),
            Task::Check => Work::Check(Program::for_checking(target, submission)?),
            Task::Verify { tests } => {
                let size = code_size + tests.len();
                Work::Verify(parsing::aside(size, || VerifyPlan::new(target, submission, tests)).await?)
            }
            Task::Test(suite) => {
                let size = code_size + suite.checker.as_ref().map_or(0, |checker| checker.code.len());
                Work::Test(
                    parsing::aside(size, move || TestPlan::new(&registry, target, submission, suite)).await?.into(),
                )
            }
        }))
    }

    /// Plans the job as its worker will, so that every refusal is made here.
    pub(crate) async fn remote(
        registry: Arc<Registry>,
        target: Target,
        mut job: Job,
        workers: Arc<dyn Workers>,
        memory: Arc<Memory>,
    ) -> Result<Self> {
        let (language, version, policy) = (target.language().name.clone(), target.version(), target.policy);
        let rehearsal = Self::new(registry, target, job.clone()).await?;
        let mut needs = vec![Requirement { language: language.clone(), version: Some(version.clone()) }];
        if let Work::Test(plan) = &rehearsal.0
            && let Some((checker, _)) = &plan.runner.checker
        {
            let other = &checker.target.language().name;
            needs.push(Requirement { language: other.clone(), version: None });
            if !workers.can_run(&needs) {
                return Err(Error::Invalid(format!("`checker.language`: no worker has both {language} and {other}")));
            }
        }
        (job.submission.language, job.submission.version) = (language, version);
        let time_needed = rehearsal.time_needed();
        let remote_job =
            RemoteJob { job, needs, policy, caller: String::new(), deadline: None, time_needed, console: None };
        Ok(Self(Work::Remote(Box::new(remote_job), workers, memory)))
    }

    /// The longest that its builds and one run can take. Further cases use whatever time they are given.
    pub fn time_needed(&self) -> Duration {
        let (program, checker) = match &self.0 {
            Work::Run(program, ..) => (program, None),
            Work::Check(program) => return program.build_time(),
            Work::Verify(plan) => (&plan.program, None),
            Work::Test(plan) => (&plan.runner.program, plan.runner.checker.as_ref()),
            Work::Remote(remote_job, ..) => return remote_job.time_needed,
        };
        let builds: Duration = [program].into_iter().chain(checker.map(|it| &it.0)).map(Program::build_time).sum();
        builds + program.usual_run().limits.wall_time
    }

    /// The name and version of what it runs in.
    pub fn language(&self) -> (String, String) {
        let Program { target, .. } = match &self.0 {
            Work::Run(program, ..) | Work::Check(program) => program,
            Work::Verify(plan) => &plan.program,
            Work::Test(plan) => &plan.runner.program,
            Work::Remote(remote_job, ..) => {
                return (remote_job.job.submission.language.clone(), remote_job.job.submission.version.clone());
            }
        };
        (target.language().name.clone(), target.version())
    }

    /// Lets a plain run be watched and typed to. Other jobs tell a console nothing.
    pub fn attach(&mut self, console: Console) {
        match &mut self.0 {
            Work::Run(.., place) => *place = Some(console),
            Work::Remote(remote_job, ..) if matches!(remote_job.job.task, Task::Run { .. }) => {
                remote_job.console = Some(console)
            }
            _ => {}
        }
    }

    /// Cases that have not started by `deadline` are skipped, and the last gets what time is left.
    pub async fn run(self, slot: Slot, deadline: Option<Instant>) -> Result<Answer> {
        match self.0 {
            Work::Run(program, stdin, console) => {
                program.build_and_run(stdin, Some(&slot.caller), console).await.map(Answer::Ran)
            }
            Work::Check(program) => {
                let built = program.built(Some(&slot.caller)).await?;
                built.map(|(outcome, _)| Answer::Ran(outcome)).ok_or_else(|| internal("there is nothing to check with"))
            }
            Work::Verify(plan) => plan.run(&slot.caller).await.map(Answer::Verified),
            Work::Test(plan) => plan.run(&slot, deadline).await.map(Answer::Tested),
            Work::Remote(remote_job, workers, memory) => {
                // Waits only while unread answers overdraw the memory.
                memory.reserve(0).await;
                workers.run(RemoteJob { caller: slot.caller.to_string(), deadline, ..*remote_job }).await
            }
        }
    }
}

impl Answer {
    pub fn outcome_mut(&mut self) -> Option<&mut Outcome> {
        match self {
            Self::Ran(outcome) | Self::Verified(Verification { outcome, .. }) => Some(outcome),
            Self::Tested(_) => None,
        }
    }
}
