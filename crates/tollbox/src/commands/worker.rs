//! `tollbox worker`: runs the jobs that gateways queue.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{say, stopping};
use crate::settings::{Capacity, Prometheus, Queueing, Sandboxing};

#[derive(Args)]
pub struct Worker {
    /// Its part of NATS's subjects, tollbox.worker.NAME.> [default: the user in --queue-url, else "worker"]
    #[arg(long, env = "TOLLBOX_WORKER_NAME", value_name = "NAME")]
    worker_name: Option<String>,
    #[command(flatten)]
    queueing: Queueing,
    #[command(flatten)]
    sandboxing: Sandboxing,
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    prometheus: Prometheus,
}

impl Worker {
    pub async fn execute(self) -> Result<ExitCode> {
        let nats =
            self.queueing.nats()?.context("a worker needs --queue-url, the NATS server that its gateways use")?;
        ensure!(
            !self.sandboxing.allow_weak_limits,
            "--allow-weak-limits is for your own code, and a worker runs others'"
        );
        self.prometheus.start().await?;
        let (engine, loading) = self.sandboxing.serving_engine(&self.capacity).await?;
        loading.await?;
        let (slots, languages) = (engine.slots(), engine.languages().len());
        let worker = tollbox_cluster::Worker::connect(&nats, self.worker_name, engine).await?;
        stopping::gracefully(async |stop| {
            let version = env!("CARGO_PKG_VERSION");
            say(format_args!("tollbox {version} is taking jobs, with {slots} slots and {languages} languages"));
            Ok(worker.serve(stop).await?)
        })
        .await
    }
}
