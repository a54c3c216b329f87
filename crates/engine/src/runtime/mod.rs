//! Toolchains that are ready to run commands: their warm sandboxes, and what they share.

mod cache;
mod pool;
mod source;
mod toolchain;

pub(crate) use cache::BuildCache;
pub(crate) use toolchain::{Invocation, Resources, Runtime};
