//! The languages on offer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;
use tollbox_languages::{Catalogue, Language, VersionWish, find_on_host};

use super::{Runtime, Site, Trial, lock, trial};
use crate::Mode;
use crate::error::{Error, Result, internal};

pub(crate) struct Shelf {
    catalogue: Catalogue,
    site: Arc<Site>,
    /// By language. The first of each is its default version.
    runtimes: Mutex<BTreeMap<String, Vec<Arc<Runtime>>>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Offer {
    pub name: String,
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
}

impl Shelf {
    pub fn new(catalogue: Catalogue, site: Arc<Site>) -> Self {
        Self { catalogue, site, runtimes: Mutex::default() }
    }

    pub async fn stock(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        let languages = match language {
            Some(name) => vec![self.known(name)?.clone()],
            None => self.catalogue.languages().to_vec(),
        };
        let found = tokio::task::spawn_blocking(move || languages.iter().flat_map(find_on_host).collect::<Vec<_>>());
        let attempts =
            stream::iter(found.await.map_err(internal)?).map(|toolchain| trial::attempt(toolchain, &self.site, afresh));
        let (trials, passed): (Vec<_>, Vec<_>) = attempts.buffered(self.site.slots).unzip().await;
        let mut stocked: BTreeMap<_, Vec<Arc<Runtime>>> = BTreeMap::new();
        for runtime in passed.into_iter().flatten() {
            let versions = stocked.entry(runtime.language().name.clone()).or_default();
            if versions.iter().all(|known| known.version != runtime.version) {
                versions.push(Arc::new(runtime));
            }
        }
        lock(&self.runtimes).extend(stocked);
        Ok(trials)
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
        let offer = |runtimes: &Vec<Arc<Runtime>>| {
            let language = runtimes[0].language();
            Offer {
                name: language.name.clone(),
                aliases: language.aliases.clone(),
                versions: versions(runtimes),
                modes: [Some(Mode::Stdin), language.call.as_ref().map(|_| Mode::Function)]
                    .into_iter()
                    .flatten()
                    .collect(),
                verify: language.verify.is_some(),
                packages: Vec::new(),
                example: language.example.clone(),
            }
        };
        lock(&self.runtimes).values().map(offer).collect()
    }

    pub fn warm_up(&self) {
        lock(&self.runtimes).values().for_each(|versions| versions[0].warm_up());
    }

    pub fn tend(&self) {
        lock(&self.runtimes).values().flatten().for_each(|runtime| runtime.tend());
    }

    pub async fn check(&self) -> Result<()> {
        let any = lock(&self.runtimes).values().flatten().next().cloned();
        any.ok_or(internal("no language is installed"))?.cold.take().await.map(drop)
    }

    fn known(&self, name: &str) -> Result<&Arc<Language>> {
        self.catalogue.find(name).ok_or_else(|| {
            let nearest = self.catalogue.nearest(name).into_iter().map(String::from).collect();
            Error::UnknownLanguage { name: name.into(), nearest }
        })
    }
}

fn versions(runtimes: &[Arc<Runtime>]) -> Vec<String> {
    runtimes.iter().map(|runtime| runtime.version.to_string()).collect()
}
