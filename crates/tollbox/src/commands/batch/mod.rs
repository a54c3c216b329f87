//! `batch`: runs a file of jobs. Memory holds only the jobs in flight, and a count for each task.
//!
//! `jobs` reads the file, `runner` has `retrying_client` send each job, `journal` stores each `record`, and `summary`
//! adds them up.

mod command;
mod jobs;
mod journal;
mod record;
mod retrying_client;
mod runner;
mod summary;

pub use command::Batch;
pub use jobs::{Job, JobSource, Line, Lines};
pub use record::Record;
pub use retrying_client::RetryingClient;
pub use runner::{Runner, progress_bar};
