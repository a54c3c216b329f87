//! The languages on offer: this machine's, or on a gateway those of its workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tollbox_languages::{Catalogue, Language, Version, VersionWish};

use crate::error::{Error, Result, internal};
use crate::runtime::Runtime;
use crate::{Mode, Policy, ToolchainInfo};

pub(crate) struct Registry {
    pub catalogue: Mutex<Arc<Catalogue>>,
    /// By language. The first of each is its default version.
    items: Mutex<BTreeMap<String, Vec<Arc<Item>>>>,
}

/// One version of a language.
struct Item {
    language: Arc<Language>,
    version: Version,
    packages: Vec<String>,
    /// `None` on a gateway.
    runtime: Option<Arc<Runtime>>,
}

/// What a job is checked against. On a gateway that is all it is good for.
#[derive(Clone)]
pub(crate) struct Target {
    item: Arc<Item>,
    pub policy: Policy,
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
        Arc::new(Self { catalogue: Arc::new(catalogue).into(), items: Mutex::default() })
    }

    pub fn list_runtimes<'a>(&self, runtimes: impl Iterator<Item = &'a Arc<Runtime>>) {
        self.list(runtimes.cloned().map(Item::of));
    }

    pub fn list_stock(&self, stock: Vec<ToolchainInfo>) {
        self.list(stock.into_iter().filter_map(|ToolchainInfo { language, version, packages }| {
            let Some(known) = self.known(&language).ok().filter(|known| known.name == language) else {
                tracing::warn!(?language, "a worker has a language that this gateway's catalogue lacks");
                return None;
            };
            Some(Item { language: known, version: Version::find(&version)?, packages, runtime: None })
        }));
    }

    fn list(&self, items: impl Iterator<Item = Item>) {
        let mut listed = BTreeMap::<_, Vec<Item>>::new();
        for item in items {
            let versions = listed.entry(item.language.name.clone()).or_default();
            match versions.iter_mut().find(|known| known.version == item.version) {
                // A job may go to either worker, so it can count only on what both have.
                Some(known) => known.packages.retain(|package| item.packages.contains(package)),
                None => versions.push(item),
            }
        }
        let shared = |(name, versions): (_, Vec<_>)| (name, versions.into_iter().map(Arc::new).collect());
        *self.items.lock() = listed.into_iter().map(shared).collect();
    }

    pub fn choose(&self, language: &str, version: &str, policy: Policy) -> Result<Target> {
        let offered = self.versions_of(language)?;
        let item = VersionWish::parse(version).choose(&offered, |item| &item.version).cloned().ok_or_else(|| {
            let language = offered[0].language.name.clone();
            Error::UnknownVersion { language, wish: version.into(), installed: versions(&offered) }
        })?;
        Ok(Target { item, policy })
    }

    pub fn offers(&self) -> Vec<LanguageInfo> {
        self.items.lock().values().map(|items| offer(items)).collect()
    }

    pub fn language(&self, language: &str) -> Result<LanguageInfo> {
        Ok(offer(&self.versions_of(language)?))
    }

    pub fn stock(&self) -> Vec<ToolchainInfo> {
        let stock = |item: &Arc<Item>| ToolchainInfo {
            language: item.language.name.clone(),
            version: item.version.to_string(),
            packages: item.packages.clone(),
        };
        self.items.lock().values().flatten().map(stock).collect()
    }

    pub fn known(&self, name: &str) -> Result<Arc<Language>> {
        let catalogue = self.catalogue.lock().clone();
        catalogue.find(name).cloned().ok_or_else(|| {
            let nearest = catalogue.nearest(name).into_iter().map(String::from).collect();
            Error::UnknownLanguage { name: name.into(), nearest }
        })
    }

    fn versions_of(&self, language: &str) -> Result<Vec<Arc<Item>>> {
        let language = &self.known(language)?.name;
        self.items.lock().get(language).cloned().ok_or_else(|| Error::NotInstalled(language.clone()))
    }
}

impl Item {
    fn of(runtime: Arc<Runtime>) -> Self {
        let (language, packages) = (runtime.toolchain.language.clone(), runtime.toolchain.packages.clone());
        Self { language, version: runtime.version.clone(), packages, runtime: Some(runtime) }
    }
}

impl Target {
    pub fn of(runtime: Arc<Runtime>) -> Self {
        Self { policy: runtime.site.policy, item: Item::of(runtime).into() }
    }

    pub fn language(&self) -> &Language {
        &self.item.language
    }

    pub fn version(&self) -> String {
        self.item.version.to_string()
    }

    pub fn runtime(&self) -> Result<&Runtime> {
        self.item.runtime.as_deref().ok_or_else(|| internal("a gateway runs no code"))
    }
}

fn offer(items: &[Arc<Item>]) -> LanguageInfo {
    let language = &items[0].language;
    LanguageInfo {
        name: language.name.clone(),
        title: language.title.clone(),
        aliases: language.aliases.clone(),
        versions: versions(items),
        modes: [Mode::Stdin].into_iter().chain(language.call.as_ref().map(|_| Mode::Function)).collect(),
        verify: language.verify.is_some(),
        packages: items[0].packages.clone(),
        example: language.example.clone(),
        main: language.main[0].clone(),
        compiled: language.build.is_some(),
        check: language.build.is_some() || language.check.is_some(),
    }
}

fn versions(items: &[Arc<Item>]) -> Vec<String> {
    items.iter().map(|item| item.version.to_string()).collect()
}
