//! This machine's toolchains.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tollbox_languages::{Store, Toolchain, find_on_host};

use super::{Pool, Runtime, Site, Trial, trial};
use crate::error::{Result, internal};
use crate::registry::Registry;

const CHECK_EVERY: Duration = Duration::from_secs(2);

type Probe = Shared<BoxFuture<'static, Result<(), String>>>;

pub(crate) struct LocalRuntimes {
    registry: Arc<Registry>,
    store: Store,
    stocked_at: Mutex<Option<SystemTime>>,
    site: Arc<Site>,
    /// By language. The first of each is its default version.
    runtimes: Mutex<BTreeMap<String, Vec<Arc<Runtime>>>>,
    last_check: tokio::sync::Mutex<Option<(Instant, Probe)>>,
}

impl LocalRuntimes {
    pub fn new(registry: Arc<Registry>, site: Arc<Site>) -> Self {
        let store = Store::at(&site.data_dir);
        let stocked_at = store.changed_at().into();
        Self { registry, store, stocked_at, site, runtimes: Mutex::default(), last_check: Default::default() }
    }

    /// Installed toolchains come before the host's. One that is on offer already keeps its pools.
    pub async fn stock(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        let languages = match language {
            Some(name) => vec![self.registry.known(name)?],
            None => self.registry.catalogue.lock().languages().to_vec(),
        };
        let mut stocked = BTreeMap::from_iter(languages.iter().map(|language| (language.name.clone(), Vec::new())));
        let installed = self.store.read().map_err(internal)?;
        let find = move |language: &_| installed.toolchains(language).into_iter().chain(find_on_host(language));
        let found = tokio::task::spawn_blocking(move || languages.iter().flat_map(find).collect::<Vec<_>>());
        let attempts =
            stream::iter(found.await.map_err(internal)?).map(|toolchain| trial::attempt(toolchain, &self.site, afresh));
        let (trials, passed): (Vec<_>, Vec<_>) = attempts.buffered(self.site.slots).unzip().await;

        let mut runtimes = self.runtimes.lock();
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
        self.registry.list_runtimes(runtimes.values().flatten());
        Ok(trials)
    }

    /// Offers what has been installed since the last look, and withdraws what has been removed.
    pub async fn restock(&self) -> Result<bool> {
        let changed_at = self.store.changed_at();
        if std::mem::replace(&mut *self.stocked_at.lock(), changed_at) == changed_at {
            return Ok(false);
        }
        let catalogue = self.registry.catalogue.lock().clone();
        match tokio::task::spawn_blocking(move || catalogue.reload()).await.map_err(internal)? {
            Ok(catalogue) => *self.registry.catalogue.lock() = Arc::new(catalogue),
            Err(error) => tracing::warn!(%error, "keeping the languages as they were defined"),
        }
        self.stock(None, false).await.map(|_| true)
    }

    pub async fn examine(&self, toolchain: Toolchain) -> Trial {
        trial::attempt(toolchain, &self.site, true).await.0
    }

    pub fn has_weak_limits(&self) -> bool {
        self.site.host.has_weak_limits()
    }

    pub fn warm_up(&self) {
        self.runtimes.lock().values().for_each(|versions| versions[0].warm_up());
    }

    pub fn tend(&self) {
        self.runtimes.lock().values().flatten().for_each(|runtime| runtime.tend());
    }

    pub fn release_memory(&self) {
        self.runtimes.lock().values().flatten().flat_map(|runtime| runtime.pools()).for_each(Pool::release_memory);
    }

    /// Makes a sandbox, outside the queue. Anyone may ask, so the outcome stands for a while.
    pub async fn check(&self) -> Result<()> {
        let mut last = self.last_check.lock().await;
        let probe = match last.take().filter(|(started, _)| started.elapsed() < CHECK_EVERY) {
            Some(recent) => last.insert(recent),
            None => {
                let any = self.runtimes.lock().values().flatten().next().cloned();
                let probe = async move {
                    let runtime = any.ok_or("no language is installed")?;
                    runtime.cold.take().await.map(drop).map_err(|error| error.to_string())
                };
                // Shared, so that a caller who hangs up leaves the probe for the next to finish.
                last.insert((Instant::now(), probe.boxed().shared()))
            }
        };
        probe.1.clone().await.map_err(internal)
    }
}
