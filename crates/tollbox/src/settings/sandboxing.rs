//! The settings of every command that makes sandboxes, and the engines that they start.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use clap::builder::BoolishValueParser;
use tollbox_cluster::Link;
use tollbox_engine::{Config, Engine, Policy};

use super::capacity::QUEUE;
use super::{Capacity, Storage};

#[derive(Args, Clone)]
#[command(next_help_heading = "Sandbox")]
pub struct Sandboxing {
    #[command(flatten)]
    pub storage: Storage,
    /// Run even with no cgroup, and so with no limit on memory or CPU time
    #[arg(long, env = "TOLLBOX_ALLOW_WEAK_LIMITS", value_parser = BoolishValueParser::new())]
    pub allow_weak_limits: bool,
}

impl Sandboxing {
    /// An engine for one command's own jobs.
    pub fn engine(&self, warm: bool) -> Result<Arc<Engine>> {
        self.start(Config { warm, ..self.config()? })
    }

    /// An engine that offers all that works here, and all that is installed later.
    pub async fn serving_engine(&self, capacity: &Capacity) -> Result<Arc<Engine>> {
        let engine = self.start(capacity.applied_to(self.config()?))?;
        let trials = engine.offer(None, false).await?;
        if engine.languages().is_empty() {
            let cause =
                trials.into_iter().find_map(|trial| trial.result.err()).unwrap_or("no toolchain was found".into());
            bail!("no language works here: {cause}\n`tollbox doctor` says how to mend it");
        }
        engine.warm_up();
        engine.follow_installations();
        Ok(engine)
    }

    /// An engine that makes no sandbox, and sends its jobs to workers.
    pub async fn gateway_engine(&self, capacity: &Capacity, link: &Link) -> Result<Arc<Engine>> {
        let (config, catalogue) = (capacity.applied_to(self.config()?), self.storage.catalogue()?);
        let opened = tollbox_cluster::open_gateway(link, |workers| Engine::gateway(config, catalogue, workers));
        opened.await.map_err(anyhow::Error::msg)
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
            job_memory_mb: None,
            allow_weak_limits,
        })
    }

    fn start(&self, config: Config) -> Result<Arc<Engine>> {
        let engine = Engine::start(config, self.storage.catalogue()?)
            .map_err(|error| anyhow!("{error}\n{}", tollbox_sandbox::cgroup_remedy()))?;
        if engine.has_weak_limits() {
            eprintln!(
                "warning: there is no cgroup, so memory and CPU time are not limited, and one job can slow others"
            );
        }
        Ok(engine)
    }
}
