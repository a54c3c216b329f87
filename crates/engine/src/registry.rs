//! The available languages and environments: this machine's, or on a gateway those of its workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_languages::{Catalogue, Contents, Language, Version, VersionRequest};

use crate::error::{Error, Result, quoted};
use crate::job::REVISION;
use crate::limits::Policy;
use crate::suite::Mode;

pub const MAX_VERSION_BYTES: usize = 1024;

pub(crate) struct Registry {
    pub catalogue: Mutex<Arc<Catalogue>>,
    /// By [`key`]. The first of each is its default version.
    entries: Mutex<BTreeMap<String, Vec<Entry>>>,
}

/// One version of a language.
pub(crate) struct Entry {
    pub language: Arc<Language>,
    pub version: Version,
    pub packages: Vec<String>,
    pub environment: Option<(String, Contents)>,
}

/// The language, version and limits that a job is planned for.
#[derive(Clone)]
pub(crate) struct Target {
    pub language: Arc<Language>,
    pub version: Version,
    pub environment: Option<String>,
    pub policy: Policy,
}

/// One version of a language that a worker has.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolchainInfo {
    /// As in `python` or `data/python`. A gateway of a release without environments knows no such language, and leaves it out.
    pub language: String,
    pub version: String,
    pub packages: Vec<String>,
    /// Which jobs the worker understands.
    #[serde(default)]
    pub revision: u32,
    /// What its environment holds. Only the first of an environment's toolchains says.
    #[serde(default, skip_serializing_if = "Contents::is_empty")]
    pub contents: Contents,
}

#[derive(Serialize, JsonSchema)]
pub struct EnvironmentInfo {
    pub name: String,
    /// Each language, with its version.
    pub languages: BTreeMap<String, String>,
    /// By source (`debian`, `conda`, `pip`, `npm`, `crates`): each package that was asked for, with its version.
    pub packages: Contents,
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
            let versions = listed.entry(entry.key()).or_default();
            match versions.iter_mut().find(|known| known.version == entry.version) {
                // A job may go to either worker, so it can count only on what both have.
                Some(known) => known.packages.retain(|package| entry.packages.contains(package)),
                None => versions.push(entry),
            }
        }
        *self.entries.lock() = listed;
    }

    pub fn set_toolchains(&self, toolchains: Vec<ToolchainInfo>) {
        self.replace(toolchains.into_iter().filter_map(
            |ToolchainInfo { language, version, packages, contents, .. }| {
                let (environment, language) =
                    language.split_once('/').map_or((None, &*language), |(a, b)| (Some(a), b));
                let Some(known) = self.definition(language).ok().filter(|known| known.name == language) else {
                    tracing::warn!(?language, "a worker has a language that this gateway's catalogue lacks");
                    return None;
                };
                let environment = environment.map(|name| (name.into(), contents));
                Some(Entry { language: known, version: Version::find(&version)?, packages, environment })
            },
        ));
    }

    pub fn toolchains(&self) -> Vec<ToolchainInfo> {
        let mut described = std::collections::HashSet::new();
        let info = |entry: &Entry| {
            let first = entry.environment.as_ref().filter(|(name, _)| described.insert(name.clone()));
            ToolchainInfo {
                language: entry.key(),
                version: entry.version.to_string(),
                packages: entry.packages.clone(),
                revision: REVISION,
                contents: first.map(|(_, contents)| contents.clone()).unwrap_or_default(),
            }
        };
        self.entries.lock().values().flatten().map(info).collect()
    }

    pub fn target(&self, environment: Option<&str>, language: &str, version: &str, policy: Policy) -> Result<Target> {
        if version.len() > MAX_VERSION_BYTES {
            return Err(Error::Invalid(format!("`version` is limited to {MAX_VERSION_BYTES} bytes")));
        }
        self.with_versions(environment, language, |entries| {
            let entry = VersionRequest::parse(version).choose(entries, |entry| &entry.version).ok_or_else(|| {
                let language = entries[0].language.name.clone();
                Error::UnknownVersion { language, requested: version.into(), installed: versions(entries) }
            })?;
            Ok(entry.target(policy))
        })
    }

    /// The default version of each language of an environment.
    pub fn targets_in(&self, environment: Option<&str>, policy: Policy) -> Vec<Target> {
        let entries = self.entries.lock();
        let defaults = entries.values().map(|versions| &versions[0]);
        defaults.filter(|entry| entry.environment() == environment).map(|entry| entry.target(policy)).collect()
    }

    pub fn has_environment(&self, name: &str) -> bool {
        self.entries.lock().values().any(|versions| versions[0].environment() == Some(name))
    }

    pub fn environments(&self) -> Vec<EnvironmentInfo> {
        let mut found = BTreeMap::new();
        for entry in self.entries.lock().values().map(|versions| &versions[0]) {
            let Some((name, contents)) = &entry.environment else { continue };
            let new = || EnvironmentInfo { name: name.clone(), languages: BTreeMap::new(), packages: Contents::new() };
            let info = found.entry(name.clone()).or_insert_with(new);
            info.languages.insert(entry.language.name.clone(), entry.version.to_string());
            info.packages.extend(contents.clone());
        }
        found.into_values().collect()
    }

    /// An environment, other than `lacking`, in which code of `language` can import `library`.
    pub fn environment_with(&self, language: &str, library: &str, lacking: Option<&str>) -> Option<String> {
        let entries = self.entries.lock();
        let has_it =
            |entry: &&Entry| entry.language.name == language && entry.packages.iter().any(|name| name == library);
        let mut names = entries.values().map(|versions| &versions[0]).filter(has_it).filter_map(Entry::environment);
        names.find(|&name| Some(name) != lacking).map(String::from)
    }

    pub fn languages(&self) -> Vec<LanguageInfo> {
        self.entries.lock().values().filter(|entries| entries[0].environment.is_none()).map(|it| info(it)).collect()
    }

    pub fn language(&self, language: &str) -> Result<LanguageInfo> {
        self.with_versions(None, language, |entries| Ok(info(entries)))
    }

    /// The catalogue's entry for this name or alias, installed or not.
    pub fn definition(&self, name: &str) -> Result<Arc<Language>> {
        let catalogue = self.catalogue.lock().clone();
        catalogue.find(name).cloned().ok_or_else(|| {
            let name = quoted(name);
            Error::UnknownLanguage { nearest: catalogue.nearest(&name).into_iter().map(String::from).collect(), name }
        })
    }

    fn with_versions<T>(
        &self,
        environment: Option<&str>,
        language: &str,
        read: impl FnOnce(&[Entry]) -> Result<T>,
    ) -> Result<T> {
        let name = &self.definition(language)?.name;
        if let Some(entries) = self.entries.lock().get(&key(environment, name)) {
            return read(entries);
        }
        let Some(environment) = environment else { return Err(Error::NotInstalled(name.clone())) };
        let all = self.environments();
        Err(match all.iter().find(|info| info.name == environment) {
            Some(info) => Error::Invalid(format!(
                "`environment`: {environment} has no {name}; it has {}",
                Vec::from_iter(info.languages.keys().map(String::as_str)).join(", ")
            )),
            None => Error::UnknownEnvironment {
                name: environment.into(),
                installed: all.into_iter().map(|it| it.name).collect(),
            },
        })
    }
}

impl Entry {
    fn environment(&self) -> Option<&str> {
        self.environment.as_ref().map(|(name, _)| &**name)
    }

    fn key(&self) -> String {
        key(self.environment(), &self.language.name)
    }

    fn target(&self, policy: Policy) -> Target {
        let environment = self.environment().map(String::from);
        Target { language: self.language.clone(), version: self.version.clone(), environment, policy }
    }
}

impl Target {
    pub fn key(&self) -> String {
        key(self.environment.as_deref(), &self.language.name)
    }
}

/// Names a language's toolchains: `python`, or within an environment `data/python`.
pub(crate) fn key(environment: Option<&str>, language: &str) -> String {
    environment.map_or(language.into(), |environment| format!("{environment}/{language}"))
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
