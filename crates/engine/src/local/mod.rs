//! An engine that runs its jobs on this machine, with the toolchains that it finds here.

mod engine;
mod runtimes;
mod sessions;
mod trial;

pub use engine::LocalEngine;
pub use trial::Trial;
