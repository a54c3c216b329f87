//! Builds an environment: a Debian root, and one prefix that conda-forge, pip, npm and Cargo fill in turn.

mod builder;
mod container;
mod ecosystems;
mod plan;
mod sharing;

pub use builder::EnvironmentBuilder;
pub use plan::Plan;
