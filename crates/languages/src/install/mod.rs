//! Changes the store. New trees are made beside those in use, and enter the inventory once they have passed a trial.

mod conda;
mod debian;
mod environment;
mod error;
mod installer;
mod libraries;
mod spec;
mod tools;

pub use error::InstallError;
pub use installer::{Draft, EnvironmentDraft, Installer};
pub use spec::{InstallSpec, is_named};
pub use tools::Progress;
