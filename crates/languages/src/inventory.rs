//! What `installed.toml` holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::EnvironmentSpec;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inventory {
    pub root: Option<DebianRoot>,
    #[serde(default)]
    pub installed: Vec<Installation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<Environment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DebianRoot {
    pub tree: String,
    /// Changes when a package's version does, but not when others come and go.
    pub edition: String,
    /// The packages that were asked for, without their dependencies.
    pub packages: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Installation {
    pub language: String,
    /// The version as it was asked for; empty for the default.
    pub version: String,
    pub debian: BTreeSet<String>,
    pub prefix: Option<Prefix>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    pub tree: String,
    pub conda: Vec<String>,
    /// The libraries, as they were given to pip or npm.
    pub libraries: BTreeSet<String>,
    pub importable: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub name: String,
    pub root: DebianRoot,
    pub tree: String,
    /// What it was asked to hold, with what its languages need.
    pub packages: EnvironmentSpec,
    /// One for each language. Their files are in the environment's tree. A prefix's own `tree` names the first that
    /// had the same toolchain, whose cache it shares.
    pub installed: Vec<Installation>,
    /// The names that code can import, by language.
    pub importable: BTreeMap<String, Vec<String>>,
    pub contents: Contents,
}

/// The packages that an environment was asked to hold, with their versions, by where they come from.
pub type Contents = BTreeMap<String, BTreeMap<String, String>>;

impl Inventory {
    pub fn trees(&self) -> impl Iterator<Item = &String> {
        let prefixes = self.prefixes().map(|prefix| &prefix.tree);
        self.roots().map(|root| &root.tree).chain(prefixes).chain(self.environments.iter().map(|it| &it.tree))
    }

    pub fn roots(&self) -> impl Iterator<Item = &DebianRoot> {
        self.root.iter().chain(self.environments.iter().map(|environment| &environment.root))
    }

    pub fn environment(&self, name: &str) -> Option<&Environment> {
        self.environments.iter().find(|environment| environment.name == name)
    }

    pub fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        self.installed.iter().flat_map(|installation| &installation.prefix)
    }

    pub fn find(&self, language: &str, version: &str) -> Option<&Installation> {
        self.installed.iter().find(|installation| installation.language == language && installation.version == version)
    }
}
