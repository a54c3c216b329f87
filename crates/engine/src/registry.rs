//! The available languages: this machine's, or on a gateway those of its workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_languages::{Catalogue, Language, Version, VersionRequest};

use crate::error::{Error, Result, quoted};
use crate::job::{Mode, REVISION};
use crate::limits::Policy;

const MAX_VERSION_BYTES: usize = 1024;

pub(crate) struct Registry {
    pub catalogue: Mutex<Arc<Catalogue>>,
    /// By language. The first of each is its default version.
    entries: Mutex<BTreeMap<String, Vec<Entry>>>,
}

/// One version of a language.
pub(crate) struct Entry {
    pub language: Arc<Language>,
    pub version: Version,
    pub packages: Vec<String>,
}

/// The language, version and limits that a job is planned for.
#[derive(Clone)]
pub(crate) struct Target {
    pub language: Arc<Language>,
    pub version: Version,
    pub policy: Policy,
}

/// One version of a language that a worker has.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolchainInfo {
    pub language: String,
    pub version: String,
    pub packages: Vec<String>,
    /// Which jobs the worker understands.
    #[serde(default)]
    pub revision: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct LanguageInfo {
    pub name: String,
    pub title: String,
    pub aliases: Vec<String>,
    /// The first is the default.
    pub versions: Vec<String>,
    /// The modes of `/api/test` that it has.
    pub modes: Vec<Mode>,
    /// Whether `/verify` covers it.
    pub verify: bool,
    /// Libraries that can be imported.
    pub packages: Vec<String>,
    /// A program that reads an integer and prints its square.
    pub example: String,
    /// The name that a program's code is saved under.
    pub main: String,
    pub compiled: bool,
    /// Whether `/api/check` covers it.
    pub check: bool,
}

impl Registry {
    pub fn new(catalogue: Catalogue) -> Arc<Self> {
        Arc::new(Self { catalogue: Arc::new(catalogue).into(), entries: Mutex::default() })
    }

    pub fn replace(&self, entries: impl Iterator<Item = Entry>) {
        let mut listed = BTreeMap::<_, Vec<Entry>>::new();
        for entry in entries {
            let versions = listed.entry(entry.language.name.clone()).or_default();
            match versions.iter_mut().find(|known| known.version == entry.version) {
                // A job may go to either worker, so it can count only on what both have.
                Some(known) => known.packages.retain(|package| entry.packages.contains(package)),
                None => versions.push(entry),
            }
        }
        *self.entries.lock() = listed;
    }

    pub fn set_toolchains(&self, toolchains: Vec<ToolchainInfo>) {
        self.replace(toolchains.into_iter().filter_map(|ToolchainInfo { language, version, packages, .. }| {
            let Some(known) = self.definition(&language).ok().filter(|known| known.name == language) else {
                tracing::warn!(?language, "a worker has a language that this gateway's catalogue lacks");
                return None;
            };
            Some(Entry { language: known, version: Version::find(&version)?, packages })
        }));
    }

    pub fn toolchains(&self) -> Vec<ToolchainInfo> {
        let info = |entry: &Entry| ToolchainInfo {
            language: entry.language.name.clone(),
            version: entry.version.to_string(),
            packages: entry.packages.clone(),
            revision: REVISION,
        };
        self.entries.lock().values().flatten().map(info).collect()
    }

    pub fn target(&self, language: &str, version: &str, policy: Policy) -> Result<Target> {
        if version.len() > MAX_VERSION_BYTES {
            return Err(Error::Invalid(format!("`version` is limited to {MAX_VERSION_BYTES} bytes")));
        }
        self.with_versions(language, |entries| {
            let entry = VersionRequest::parse(version).choose(entries, |entry| &entry.version).ok_or_else(|| {
                let language = entries[0].language.name.clone();
                Error::UnknownVersion { language, requested: version.into(), installed: versions(entries) }
            })?;
            Ok(Target { language: entry.language.clone(), version: entry.version.clone(), policy })
        })
    }

    pub fn languages(&self) -> Vec<LanguageInfo> {
        self.entries.lock().values().map(|entries| info(entries)).collect()
    }

    pub fn language(&self, language: &str) -> Result<LanguageInfo> {
        self.with_versions(language, |entries| Ok(info(entries)))
    }

    /// The catalogue's entry for this name or alias, installed or not.
    pub fn definition(&self, name: &str) -> Result<Arc<Language>> {
        let catalogue = self.catalogue.lock().clone();
        catalogue.find(name).cloned().ok_or_else(|| {
            let name = quoted(name);
            Error::UnknownLanguage { nearest: catalogue.nearest(&name).into_iter().map(String::from).collect(), name }
        })
    }

    fn with_versions<T>(&self, language: &str, read: impl FnOnce(&[Entry]) -> Result<T>) -> Result<T> {
        let name = &self.definition(language)?.name;
        read(self.entries.lock().get(name).ok_or_else(|| Error::NotInstalled(name.clone()))?)
    }
}

fn info(entries: &[Entry]) -> LanguageInfo {
    let language = &entries[0].language;
    LanguageInfo {
        name: language.name.clone(),
        title: language.title.clone(),
        aliases: language.aliases.clone(),
        versions: versions(entries),
        modes: [Mode::Stdin].into_iter().chain(language.call.as_ref().map(|_| Mode::Function)).collect(),
        verify: language.verify.is_some() || language.assertions.is_some(),
        packages: entries[0].packages.clone(),
        example: language.example.clone(),
        main: language.main[0].clone(),
        compiled: language.build.is_some(),
        check: language.build.is_some() || language.check.is_some(),
    }
}

fn versions(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.version.to_string()).collect()
}
