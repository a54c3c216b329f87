//! The catalogue of languages, and the toolchains that run them. A language is data: see `docs/languages.md`.

mod catalogue;
mod definition;
mod host;
mod install;
mod outline;
mod paths;
mod store;
mod toolchain;
mod version;

pub use catalogue::{Catalogue, CatalogueError, DefinitionError};
pub use definition::{Assertions, Call, Language, Manager, Pattern, Recipe, Set, Step, Verify, VerifyExample, Warm};
pub use host::find_on_host;
pub use install::{Draft, InstallError, InstallSpec, Installer, Progress};
pub use outline::{Function, Grammar, Outline, Outliner, Parameter, SyntaxError, TooManyParameters};
pub use store::{Installed, Store, StoreError, lease};
pub use toolchain::{END_MARKER, Placeholders, Purpose, Toolchain};
pub use version::{Version, VersionRequest};
