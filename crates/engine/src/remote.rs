//! A gateway's engine, which plans jobs and sends them to workers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use tollbox_languages::Catalogue;

use crate::answer::Answer;
use crate::config::Config;
use crate::console::Console;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::executor::{Executor, PlannedJob, RunContext, Runnable};
use crate::job::{Job, Task};
use crate::limits::Policy;
use crate::plan::{Method, Plan, Targets, VerifyPlan};
use crate::registry::{Registry, Target, ToolchainInfo};
use crate::runtime::DataSource;
use crate::session::Hosts;

/// What a gateway needs of the machines that run its jobs.
pub trait Workers: Hosts {
    /// Fails unless a job could be sent now.
    fn check(&self) -> Result<()>;

    /// Whether one worker has all of `needs`.
    fn can_run(&self, needs: &[Requirement]) -> bool;

    /// Dropping the future kills the job.
    fn run(&self, remote_job: RemoteJob) -> BoxFuture<'_, Result<Answer>>;
}

/// A job that has been planned, for a worker to plan again and run.
pub struct RemoteJob {
    /// With its language's own name and exact version.
    pub job: Job,
    pub needs: Vec<Requirement>,
    pub policy: Policy,
    pub caller: String,
    pub deadline: Option<Instant>,
    pub time_needed: Duration,
    pub console: Option<Console>,
    pub data: Option<Arc<dyn DataSource>>,
}

pub struct Requirement {
    pub language: String,
    /// `None` if any will do.
    pub version: Option<String>,
    pub revision: u32,
}

impl Requirement {
    pub fn is_met_by(&self, toolchains: &[ToolchainInfo]) -> bool {
        let fits = |version| self.version.as_ref().is_none_or(|needed| needed == version);
        toolchains.iter().any(|it| it.language == self.language && fits(&it.version) && it.revision >= self.revision)
    }
}

struct RemoteExecutor(Arc<dyn Workers>);

/// An engine that runs nothing itself, and has no language until [`Engine::set_workers`] is called.
pub fn gateway_engine(config: &Config, catalogue: Catalogue, workers: Arc<dyn Workers>) -> Arc<Engine> {
    Engine::new(config, 0, Registry::new(catalogue), Arc::new(RemoteExecutor(workers.clone())), workers)
}

impl Executor for RemoteExecutor {
    fn check_connected(&self) -> Result<()> {
        self.0.check()
    }

    fn check_targets(&self, targets: &Targets) -> Result<()> {
        let judges = Vec::from_iter(targets.judges.iter().flatten().map(|judge| &*judge.language.name));
        if judges.is_empty() || self.0.can_run(&requirements(targets, 0)) {
            return Ok(());
        }
        let field = if targets.judges[0].is_some() { "checker" } else { "interactor" };
        let (own, judges) = (&targets.code.language.name, judges.join(" and "));
        Err(Error::Invalid(format!("`{field}.language`: no worker has both {own} and {judges}")))
    }

    fn check_ready(&self) -> BoxFuture<'_, Result<()>> {
        ready(self.0.check()).boxed()
    }

    /// The plan was made only so that every refusal comes from the gateway, and is dropped.
    fn bind(&self, PlannedJob { mut job, targets, plan, time_needed }: PlannedJob) -> Result<Runnable> {
        let revision = revision(&job, &plan);
        let (workers, needs, policy) = (self.0.clone(), requirements(&targets, revision), targets.code.policy);
        if revision > 0 && !workers.can_run(&needs) {
            return Err(Error::Unavailable("this job needs a worker of the gateway's release, and none is connected"));
        }
        job.submission.language = targets.code.language.name.clone();
        job.submission.version = targets.code.version.to_string();
        Ok(Box::new(move |RunContext { slot, deadline, console, data }| {
            let console = console.filter(|_| matches!(job.task, Task::Run { .. }));
            let caller = slot.caller.to_string();
            let job = RemoteJob { job, needs, policy, caller, deadline, time_needed, console, data };
            async move { (workers.run(job).await, slot).0 }.boxed()
        }))
    }
}

/// The first revision whose workers know all that the job asks for.
fn revision(Job { submission, task }: &Job, plan: &Plan) -> u32 {
    let is_new = match (task, plan) {
        (Task::Verify(tests), Plan::Verify(VerifyPlan { runs, .. })) => {
            tests.join || tests.fail_on_skip || runs.len() > 1 || runs[0].program.target.language.verify.is_none()
        }
        (Task::Test(suite), _) if suite.has_contest_features() => return 2,
        (Task::Test(suite), Plan::Test(plan)) => {
            suite.ignore_case
                || suite.shared_process
                || matches!(&plan.method, Method::Call(callee) if callee.function.is("design"))
        }
        _ => false,
    };
    u32::from(is_new || submission.builds_entry_alone || !submission.compiler_args.is_empty())
}

fn requirements(Targets { code, judges, layouts }: &Targets, revision: u32) -> Vec<Requirement> {
    let need = |target: &Target, version| Requirement { language: target.key(), version, revision };
    let others = judges.iter().flatten().chain(layouts).map(|other| need(other, None));
    [need(code, Some(code.version.to_string()))].into_iter().chain(others).collect()
}
