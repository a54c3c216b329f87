//! The catalogue of languages, and the toolchains that run them. A language is data: see `docs/languages.md`.

mod catalogue;
mod definition;
mod environment;
mod host;
mod install;
mod installed;
mod inventory;
mod kernels;
mod outline;
mod paths;
mod store;
mod toolchain;
mod version;

pub use catalogue::{Catalogue, CatalogueError, DefinitionError};
pub use definition::{
    Assertions, Call, Language, Manager, Pattern, Project, Recipe, Set, Step, Verify, VerifyExample, Warm,
};
pub use environment::{EnvironmentError, EnvironmentSpec, Lock};
pub use host::find_on_host;
pub use install::{Draft, EnvironmentDraft, InstallError, InstallSpec, Installer, Progress, is_named};
pub use installed::Installed;
pub use inventory::Contents;
pub use kernels::{Kernel, Kernels};
pub use outline::{Function, Grammar, Outline, Outliner, Parameter, SyntaxError, TooManyParameters};
pub use store::{Store, StoreError, lease};
pub use toolchain::{END_MARKER, InEnvironment, Placeholders, Purpose, Toolchain};
pub use version::{Version, VersionRequest};
