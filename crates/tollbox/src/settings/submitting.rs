//! The settings of Judge0's stored submissions.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use tollbox_server::{CallbackHost, Judge0};

use super::{Database, Storage, span};

#[derive(Args)]
#[command(next_help_heading = "Judge0")]
pub struct Submitting {
    /// How long a finished submission can be read
    #[arg(long, env = "TOLLBOX_KEEP_SUBMISSIONS", default_value = "24h", value_name = "TIME", value_parser = span)]
    keep_submissions: Duration,
    /// What stored submissions may take on the disk; more are refused
    #[arg(long, env = "TOLLBOX_SUBMISSIONS_MB", default_value_t = 4096)]
    submissions_mb: u32,
    /// A host that a submission's callback_url may name; repeat for more [default: no callbacks]
    #[arg(long, env = "TOLLBOX_CALLBACK_HOST", value_name = "HOST[:PORT]", value_delimiter = ',')]
    callback_host: Vec<CallbackHost>,
}

impl Submitting {
    pub async fn open(&self, database: &Database, storage: &Storage) -> Result<Judge0> {
        let store = database.submissions(storage, u64::from(self.submissions_mb) << 20).await?;
        Judge0::new(store, self.keep_submissions, self.callback_host.clone()).context("cannot set up TLS")
    }
}
