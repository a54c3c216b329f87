//! Judge0 CE 1.13.1.
//!
//! `create` takes submissions in, `runner` runs those that were stored, and `show` reads them back.

mod archive;
mod callback;
mod charge;
mod create;
mod error;
mod form;
mod info;
mod job;
mod languages;
mod query;
mod refunds;
mod routes;
mod runner;
mod service;
mod show;
mod submission;
mod verdict;
mod view;

pub use callback::CallbackHost;
pub(super) use routes::router;
pub(crate) use runner::run_queue;
pub use service::Judge0;
pub(crate) use service::Service;
