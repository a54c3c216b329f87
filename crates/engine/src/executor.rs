//! The line between planning a job and running it, on this machine or on a worker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use crate::answer::Answer;
use crate::console::Console;
use crate::error::Result;
use crate::job::Job;
use crate::plan::{Plan, Targets};
use crate::queue::Slot;
use crate::runtime::DataSource;

pub trait Executor: Send + Sync {
    /// Fails if the list of languages cannot be trusted now.
    fn check_connected(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if no one machine has all of a job's toolchains.
    fn check_targets(&self, _: &Targets) -> Result<()> {
        Ok(())
    }

    /// Fails unless a job could run now.
    fn check_ready(&self) -> BoxFuture<'_, Result<()>>;

    fn is_loading(&self) -> bool {
        false
    }

    fn until_loaded<'a>(&'a self, _language: Option<&'a str>) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    fn has_weak_limits(&self) -> bool {
        false
    }

    /// Takes hold of what the job will run on, so that removing a language fails no job that is waiting.
    fn bind(&self, job: PlannedJob) -> Result<Runnable>;
}

pub struct PlannedJob {
    pub job: Job,
    pub targets: Targets,
    pub plan: Plan,
    pub time_needed: Duration,
}

pub struct RunContext {
    pub slot: Slot,
    pub deadline: Option<Instant>,
    pub console: Option<Console>,
    pub data: Option<Arc<dyn DataSource>>,
}

/// Dropping its future kills the job.
pub type Runnable = Box<dyn FnOnce(RunContext) -> BoxFuture<'static, Result<Answer>> + Send + Sync>;
