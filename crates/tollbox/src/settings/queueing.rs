//! The settings that join gateways and workers.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use tollbox_cluster::NatsConfig;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Queueing {
    /// The NATS servers that carry jobs, with commas between. With it, `serve` is a gateway, and runs no code
    #[arg(long, env = "TOLLBOX_QUEUE_URL", hide_env_values = true, value_name = "URL")]
    queue_url: Option<String>,
    /// A NATS .creds file, or one that holds an NKey seed
    #[arg(long, env = "TOLLBOX_QUEUE_CREDENTIALS", value_name = "FILE")]
    queue_credentials: Option<PathBuf>,
    /// Require TLS, and trust this authority in place of the system's
    #[arg(long, env = "TOLLBOX_QUEUE_CA", value_name = "FILE")]
    queue_ca: Option<PathBuf>,
    /// A client certificate for NATS
    #[arg(long, env = "TOLLBOX_QUEUE_CERT", value_name = "FILE")]
    queue_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, env = "TOLLBOX_QUEUE_KEY", value_name = "FILE")]
    queue_key: Option<PathBuf>,
}

impl Queueing {
    /// `None` for a machine on its own.
    pub fn nats(&self) -> Result<Option<NatsConfig>> {
        let identity = match (self.queue_cert.clone(), self.queue_key.clone()) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("--queue-cert and --queue-key go together"),
        };
        let (credentials, authority) = (self.queue_credentials.clone(), self.queue_ca.clone());
        // An empty URL is refused later, and never taken to mean that code should run here.
        Ok(self.queue_url.clone().map(|urls| NatsConfig { urls, credentials, authority, identity }))
    }
}
