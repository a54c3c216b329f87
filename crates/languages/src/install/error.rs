//! Why an installation or a removal failed. Each message says what the operator can do.

use std::io;

use crate::{CatalogueError, EnvironmentError, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("{language} has no [install] section in its file")]
    NotInstallable { language: String },
    #[error("{language} takes a version made of numbers, such as 3.12")]
    InvalidVersion { language: String },
    #[error("{language} comes in one version only; leave out the @")]
    HasOneVersion { language: String },
    #[error("{language} needs {dependency}; remove both, or neither")]
    StillNeeded { language: String, dependency: String },
    #[error(
        "the environment `{0}` exists with other contents, and none ever changes; remove it first, or choose another name"
    )]
    EnvironmentExists(String),
    #[error("`{0}` is not a package of conda-forge; write one as NAME or NAME=VERSION")]
    NotCondaPackage(String),
    #[error("its files are missing; remove it and install it again")]
    FilesMissing,
    #[error("installing needs programs that are not on PATH: {programs}. On Debian or Ubuntu, run:\n  {command}")]
    MissingTools { programs: String, command: String },
    #[error(
        "cannot make namespaces:\n{output}\nThat takes util-linux 2.38 or later, and either root or a range of ids. \
         `tollbox doctor` checks that namespaces are allowed, and this gives a range:\n  \
         sudo usermod --add-subuids 200000-265535 --add-subgids 200000-265535 {user}"
    )]
    NoNamespaces { output: String, user: String },
    #[error("cannot {step}:\n{output}\n{hint}")]
    Failed { step: String, output: String, hint: &'static str },
    #[error("the disk is full; free some space or choose another --data-dir, then run the same command again")]
    DiskFull,
    #[error("cannot write to the data directory: {0}")]
    Unwritable(io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Catalogue(#[from] CatalogueError),
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
}

impl From<io::Error> for InstallError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Unwritable(error),
        }
    }
}

pub type Result<T, E = InstallError> = std::result::Result<T, E>;
