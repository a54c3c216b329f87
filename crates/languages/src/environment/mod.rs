//! Environments: named, unchanging sets of toolchains, libraries and programs. See `docs/environments.md`.

mod manifests;
mod spec;

pub(crate) use spec::package_name;
pub use spec::{EnvironmentError, EnvironmentSpec, Lock};
