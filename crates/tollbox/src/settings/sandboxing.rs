//! The settings of every command that makes sandboxes, and the engines that they start.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use futures_util::future::BoxFuture;
use tollbox_cluster::NatsConfig;
use tollbox_engine::session::SessionCapacity;
use tollbox_engine::{Config, Engine, LocalEngine, Policy, gateway_engine};
use tollbox_sandbox::Finding;

use super::capacity::{PROBLEM_CACHE_MB, QUEUE};
use super::{Capacity, Limiting, Storage};

pub type Loading = BoxFuture<'static, Result<()>>;

#[derive(Args, Clone)]
#[command(next_help_heading = "Sandbox")]
pub struct Sandboxing {
    #[command(flatten)]
    pub storage: Storage,
    /// Run even with no cgroup, and so with no limit on memory or CPU time
    #[arg(long, env = "TOLLBOX_ALLOW_WEAK_LIMITS", value_parser = BoolishValueParser::new())]
    pub allow_weak_limits: bool,
    /// For a command that holds sessions and serves no callers.
    #[arg(skip = SessionCapacity::DEFAULT)]
    pub session_capacity: SessionCapacity,
}

impl Sandboxing {
    /// An engine for trying toolchains. It runs only the catalogue's examples, so it does without a cgroup if it must, as
    /// under `sudo -u`.
    pub fn trial_engine(&self) -> Result<LocalEngine> {
        Ok(LocalEngine::start(Config { allow_weak_limits: true, ..self.config()? }, self.storage.catalogue()?)?)
    }

    /// An engine for one command's own jobs.
    pub fn limited_engine(&self, limiting: &Limiting, warm: bool) -> Result<LocalEngine> {
        self.start(Config { policy: limiting.policy(), warm, build_cache_mb: (!warm).then_some(0), ..self.config()? })
    }

    /// An engine that offers all that works here, and all that is installed later. It tries the toolchains behind its
    /// callers, and the future fails if none works.
    pub async fn serving_engine(&self, capacity: &Capacity) -> Result<(Arc<Engine>, Loading)> {
        let local = self.start(capacity.applied_to(self.config()?))?;
        if let Finding { detail, remedy: Some(remedy), .. } = tollbox_sandbox::check_sandbox().await {
            bail!("no sandbox can be made here: {detail}\n{remedy}");
        }
        let (trials, engine) = (local.load_in_background(), local.engine.clone());
        let loaded = async move {
            let failure = trials.await??.into_iter().find_map(|trial| trial.result.err());
            let cause = failure.unwrap_or("no toolchain was found".into());
            ensure!(
                !engine.languages().is_empty(),
                "no language works here: {cause}\n`tollbox doctor` says how to fix it"
            );
            Ok(())
        };
        Ok((local.engine, Box::pin(loaded)))
    }

    /// An engine that makes no sandbox, and sends its jobs to workers.
    pub async fn gateway_engine(&self, capacity: &Capacity, nats: &NatsConfig) -> Result<Arc<Engine>> {
        let (config, catalogue) = (capacity.applied_to(self.config()?), self.storage.catalogue()?);
        Ok(tollbox_cluster::open_gateway(nats, |workers| gateway_engine(&config, catalogue, workers)).await?)
    }

    fn config(&self) -> Result<Config> {
        let (data_dir, allow_weak_limits) = (self.storage.data_dir()?, self.allow_weak_limits);
        Ok(Config {
            data_dir,
            policy: Policy::DEFAULT,
            slots: None,
            queue: QUEUE as usize,
            warm: false,
            pool_memory_mb: None,
            build_cache_mb: Some(0),
            problem_cache_mb: PROBLEM_CACHE_MB,
            job_memory_mb: None,
            allow_weak_limits,
            sessions: self.session_capacity.clone(),
        })
    }

    fn start(&self, config: Config) -> Result<LocalEngine> {
        let local = LocalEngine::start(config, self.storage.catalogue()?)
            .map_err(|error| anyhow!("{error}\n{}", tollbox_sandbox::cgroup_remedy()))?;
        if local.engine.has_weak_limits() {
            eprintln!(
                "warning: there is no cgroup, so memory and CPU time are not limited, and one job can slow others"
            );
        }
        Ok(local)
    }
}
