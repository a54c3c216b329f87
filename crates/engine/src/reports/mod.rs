//! Reads test runners' own reports. The code under test shares a sandbox with its runner, so none of it is trusted.

mod go;
mod jest;
mod junit;
mod libtest;
mod read;
mod report;

pub(crate) use read::read;
pub(crate) use report::Entry;
