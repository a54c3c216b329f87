//! Runs a plan in this machine's sandboxes, and judges what came out.

mod call;
mod case;
mod executable;
mod exit;
mod grade;
pub(crate) mod harness;
mod job;
mod judges;
mod leftovers;
mod project;
mod shared_process;
mod stack_trace;
mod suite;
mod summary;
mod values;
pub(crate) mod verify;

pub(crate) use executable::Executable;
pub(crate) use job::{Runtimes, run};
