//! This machine's toolchains.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tollbox_languages::{Store, find_on_host};

use super::trial::{self, Trial};
use crate::error::{Error, Result, internal};
use crate::execute::{self, Runtimes};
use crate::executor::{Executor, PlannedJob, Runnable};
use crate::registry::{Entry, Registry, Target};
use crate::runtime::{Resources, Runtime};

const CHECK_EVERY: Duration = Duration::from_secs(2);

type Probe = Shared<BoxFuture<'static, Result<(), String>>>;

pub struct LocalRuntimes {
    registry: Arc<Registry>,
    store: Store,
    loaded_at: Mutex<Option<SystemTime>>,
    pub resources: Arc<Resources>,
    /// By language. The first of each is its default version.
    runtimes: Mutex<BTreeMap<String, Vec<Arc<Runtime>>>>,
    last_check: tokio::sync::Mutex<Option<(Instant, Probe)>>,
}

impl LocalRuntimes {
    pub fn new(registry: Arc<Registry>, resources: Arc<Resources>) -> Self {
        let store = Store::at(&resources.data_dir);
        let loaded_at = store.changed_at().into();
        Self { registry, store, loaded_at, resources, runtimes: Mutex::default(), last_check: Default::default() }
    }

    /// Installed toolchains come before the host's. One that is already loaded keeps its pools.
    pub async fn load(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        let languages = match language {
            Some(name) => vec![self.registry.definition(name)?],
            None => self.registry.catalogue.lock().languages().to_vec(),
        };
        let mut loaded = BTreeMap::from_iter(languages.iter().map(|language| (language.name.clone(), Vec::new())));
        let installed = self.store.read().map_err(internal)?;
        let find = move |language: &_| installed.toolchains(language).into_iter().chain(find_on_host(language));
        let found = tokio::task::spawn_blocking(move || languages.iter().flat_map(find).collect::<Vec<_>>());
        let attempts = stream::iter(found.await.map_err(internal)?)
            .map(|toolchain| trial::attempt(toolchain, &self.resources, afresh));
        let (trials, passed): (Vec<_>, Vec<_>) = attempts.buffered(self.resources.slots).unzip().await;

        let mut runtimes = self.runtimes.lock();
        for runtime in passed.into_iter().flatten() {
            let name = &runtime.language().name;
            let versions: &mut Vec<Arc<Runtime>> = loaded.entry(name.clone()).or_default();
            if versions.iter().all(|known| known.version != runtime.version) {
                let same = runtimes.get(name).into_iter().flatten().find(|old| old.toolchain.is(&runtime.toolchain));
                versions.push(same.cloned().unwrap_or(Arc::new(runtime)));
            }
        }
        runtimes.extend(loaded);
        runtimes.retain(|_, versions| !versions.is_empty());
        self.registry.replace(runtimes.values().flatten().map(|runtime| Entry {
            language: runtime.toolchain.language.clone(),
            version: runtime.version.clone(),
            packages: runtime.toolchain.packages.clone(),
        }));
        Ok(trials)
    }

    /// Loads what has been installed since the last look, and unloads what has been removed.
    pub async fn reload_if_changed(&self) -> Result<bool> {
        let changed_at = self.store.changed_at();
        if std::mem::replace(&mut *self.loaded_at.lock(), changed_at) == changed_at {
            return Ok(false);
        }
        let catalogue = self.registry.catalogue.lock().clone();
        match tokio::task::spawn_blocking(move || catalogue.reload()).await.map_err(internal)? {
            Ok(catalogue) => *self.registry.catalogue.lock() = Arc::new(catalogue),
            Err(error) => tracing::warn!(%error, "keeping the languages as they were defined"),
        }
        self.load(None, false).await.map(|_| true)
    }

    pub fn warm_up(&self) {
        self.runtimes.lock().values().for_each(|versions| versions[0].warm_up());
    }

    pub fn tend(&self) {
        self.runtimes.lock().values().flatten().for_each(|runtime| runtime.tend());
    }

    pub fn release_memory(&self) {
        self.runtimes.lock().values().flatten().for_each(|runtime| runtime.release_memory());
    }

    /// Makes a sandbox, outside the queue. Anyone may ask, so the outcome stands for a while.
    async fn probe(&self) -> Result<()> {
        let mut last = self.last_check.lock().await;
        let probe = match last.take().filter(|(started, _)| started.elapsed() < CHECK_EVERY) {
            Some(recent) => last.insert(recent),
            None => {
                let any = self.runtimes.lock().values().flatten().next().cloned();
                let probe = async move {
                    let runtime = any.ok_or("no language is installed")?;
                    runtime.probe().await.map_err(|error| error.to_string())
                };
                // Shared, so that a caller who hangs up leaves the probe for the next to finish.
                last.insert((Instant::now(), probe.boxed().shared()))
            }
        };
        probe.1.clone().await.map_err(internal)
    }

    fn runtime(&self, Target { language, version, .. }: &Target) -> Result<Arc<Runtime>> {
        let runtimes = self.runtimes.lock();
        let runtime = runtimes.get(&language.name).into_iter().flatten().find(|runtime| runtime.version == *version);
        runtime.cloned().ok_or_else(|| Error::NotInstalled(language.name.clone()))
    }
}

impl Executor for LocalRuntimes {
    fn check_ready(&self) -> BoxFuture<'_, Result<()>> {
        self.probe().boxed()
    }

    fn has_weak_limits(&self) -> bool {
        self.resources.host.has_weak_limits()
    }

    fn bind(&self, PlannedJob { plan, targets, .. }: PlannedJob) -> Result<Runnable> {
        let checker = targets.checker.map(|target| self.runtime(&target)).transpose()?;
        let runtimes = Runtimes { code: self.runtime(&targets.code)?, checker };
        Ok(Box::new(move |context| execute::run(plan, runtimes, context).boxed()))
    }
}
