//! The languages on offer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use tollbox_languages::{Catalogue, Language, Store, Toolchain, VersionWish, find_on_host};

use super::{Runtime, Site, Trial, lock, trial};
use crate::Mode;
use crate::error::{Error, Result, internal};

pub(crate) struct Shelf {
    catalogue: Mutex<Arc<Catalogue>>,
    store: Store,
    stocked_at: Mutex<Option<SystemTime>>,
    site: Arc<Site>,
    /// By language. The first of each is its default version.
    runtimes: Mutex<BTreeMap<String, Vec<Arc<Runtime>>>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Offer {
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

impl Shelf {
    pub fn new(catalogue: Catalogue, site: Arc<Site>) -> Self {
        let store = Store::at(&site.data_dir);
        let stocked_at = store.changed_at().into();
        Self { catalogue: Arc::new(catalogue).into(), store, stocked_at, site, runtimes: Mutex::default() }
    }

    /// Installed toolchains come before the host's. One that is on offer already keeps its pools.
    pub async fn stock(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        let languages = match language {
            Some(name) => vec![self.known(name)?],
            None => lock(&self.catalogue).languages().to_vec(),
        };
        let mut stocked = BTreeMap::from_iter(languages.iter().map(|language| (language.name.clone(), Vec::new())));
        let installed = self.store.read().map_err(internal)?;
        let find = move |language: &_| installed.toolchains(language).into_iter().chain(find_on_host(language));
        let found = tokio::task::spawn_blocking(move || languages.iter().flat_map(find).collect::<Vec<_>>());
        let attempts =
            stream::iter(found.await.map_err(internal)?).map(|toolchain| trial::attempt(toolchain, &self.site, afresh));
        let (trials, passed): (Vec<_>, Vec<_>) = attempts.buffered(self.site.slots).unzip().await;

        let mut runtimes = lock(&self.runtimes);
        for runtime in passed.into_iter().flatten() {
            let name = &runtime.language().name;
            let versions: &mut Vec<Arc<Runtime>> = stocked.entry(name.clone()).or_default();
            if versions.iter().all(|known| known.version != runtime.version) {
                let same = runtimes.get(name).into_iter().flatten().find(|old| old.toolchain.is(&runtime.toolchain));
                versions.push(same.cloned().unwrap_or(Arc::new(runtime)));
            }
        }
        runtimes.extend(stocked);
        runtimes.retain(|_, versions| !versions.is_empty());
        Ok(trials)
    }

    /// Offers what has been installed since the last look, and withdraws what has been removed.
    pub async fn restock(&self) -> Result<bool> {
        let changed_at = self.store.changed_at();
        if std::mem::replace(&mut *lock(&self.stocked_at), changed_at) == changed_at {
            return Ok(false);
        }
        let catalogue = lock(&self.catalogue).clone();
        match tokio::task::spawn_blocking(move || catalogue.reload()).await.map_err(internal)? {
            Ok(catalogue) => *lock(&self.catalogue) = Arc::new(catalogue),
            Err(error) => tracing::warn!(%error, "keeping the languages as they were defined"),
        }
        self.stock(None, false).await.map(|_| true)
    }

    pub async fn examine(&self, toolchain: Toolchain) -> Trial {
        trial::attempt(toolchain, &self.site, true).await.0
    }

    pub fn choose(&self, language: &str, version: &str) -> Result<Arc<Runtime>> {
        let language = &self.known(language)?.name;
        let runtimes = lock(&self.runtimes);
        let offered = runtimes.get(language).ok_or_else(|| Error::NotInstalled(language.clone()))?;
        VersionWish::parse(version).choose(offered, |runtime| &runtime.version).cloned().ok_or_else(|| {
            Error::UnknownVersion { language: language.clone(), wish: version.into(), installed: versions(offered) }
        })
    }

    pub fn offers(&self) -> Vec<Offer> {
        lock(&self.runtimes).values().map(|runtimes| offer(runtimes)).collect()
    }

    pub fn offer_of(&self, language: &str) -> Result<Offer> {
        let language = &self.known(language)?.name;
        let offered = lock(&self.runtimes).get(language).map(|runtimes| offer(runtimes));
        offered.ok_or_else(|| Error::NotInstalled(language.clone()))
    }

    pub fn warm_up(&self) {
        lock(&self.runtimes).values().for_each(|versions| versions[0].warm_up());
    }

    pub fn tend(&self) {
        lock(&self.runtimes).values().flatten().for_each(|runtime| runtime.tend());
    }

    pub async fn check(&self) -> Result<()> {
        let any = lock(&self.runtimes).values().flatten().next().cloned();
        Ok(any.ok_or(internal("no language is installed"))?.cold.take().await.map(drop)?)
    }

    fn known(&self, name: &str) -> Result<Arc<Language>> {
        let catalogue = lock(&self.catalogue).clone();
        catalogue.find(name).cloned().ok_or_else(|| {
            let nearest = catalogue.nearest(name).into_iter().map(String::from).collect();
            Error::UnknownLanguage { name: name.into(), nearest }
        })
    }
}

fn offer(runtimes: &[Arc<Runtime>]) -> Offer {
    let language = runtimes[0].language();
    Offer {
        name: language.name.clone(),
        title: language.title.clone(),
        aliases: language.aliases.clone(),
        versions: versions(runtimes),
        modes: [Mode::Stdin].into_iter().chain(language.call.as_ref().map(|_| Mode::Function)).collect(),
        verify: language.verify.is_some(),
        packages: runtimes[0].toolchain.packages.clone(),
        example: language.example.clone(),
        main: language.main[0].clone(),
        compiled: language.build.is_some(),
        check: language.build.is_some() || language.check.is_some(),
    }
}

fn versions(runtimes: &[Arc<Runtime>]) -> Vec<String> {
    runtimes.iter().map(|runtime| runtime.version.to_string()).collect()
}
