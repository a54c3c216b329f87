use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tollbox_languages::{Catalogue, Toolchain};
use tollbox_sandbox::Host;

use crate::error::{Error, Result, internal};
use crate::memory::{Budget, Memory};
use crate::queue::Queue;
use crate::registry::Registry;
use crate::run::BuildCache;
use crate::runtime::{LocalRuntimes, Site};
use crate::{Held, Job, LanguageInfo, Plan, Policy, Slot, ToolchainInfo, Trial, Workers};

const TEND_EVERY: Duration = Duration::from_secs(10);

pub struct Config {
    pub data_dir: PathBuf,
    pub policy: Policy,
    /// Jobs that run at once; by default what the machine can serve.
    pub slots: Option<usize>,
    /// Jobs that may wait.
    pub queue: usize,
    /// Keep sandboxes and templates ready ahead of calls.
    pub warm: bool,
    /// What waiting sandboxes may hold together.
    pub pool_memory_mb: Option<u32>,
    pub build_cache_mb: Option<u32>,
    /// What running jobs may hold together.
    pub job_memory_mb: Option<u32>,
    pub allow_weak_limits: bool,
}

impl Config {
    /// Each size that is not set is a share of what this process may use.
    fn budget(&self) -> Budget {
        let usual = Budget::of_machine(tollbox_sandbox::memory_bytes());
        let or_usual = |mb: Option<u32>, usual| mb.map_or(usual, |mb| u64::from(mb) << 20);
        Budget {
            jobs: or_usual(self.job_memory_mb, usual.jobs),
            pools: or_usual(self.pool_memory_mb, usual.pools),
            build_cache: or_usual(self.build_cache_mb, usual.build_cache),
            ..usual
        }
    }
}

pub struct Engine {
    registry: Arc<Registry>,
    executor: Executor,
    queue: Queue,
    slots: AtomicUsize,
    policy: Policy,
    memory: Arc<Memory>,
}

/// What runs the jobs.
enum Executor {
    Own(LocalRuntimes),
    Workers(Arc<dyn Workers>),
}

impl Engine {
    /// An engine that offers no language until [`Engine::offer`] is called.
    pub fn start(config: Config, catalogue: Catalogue) -> Result<Arc<Self>> {
        let budget = config.budget();
        let Config { data_dir, mut policy, slots, queue, warm, .. } = config;
        let host = Host::open(config.allow_weak_limits)?;
        // No job may ask for more than all of them have.
        policy.ceilings.memory_mb = policy.ceilings.memory_mb.min(budget.jobs >> 20);
        // One for each core, so that a job is as fast on a full server as on an idle one.
        let slots = slots.unwrap_or(std::thread::available_parallelism().map_or(1, usize::from));
        let (memory, out_of_memory) = (Memory::new(budget.jobs), Arc::new(Notify::new()));
        let site = Site {
            host,
            data_dir,
            policy,
            slots,
            warm,
            pool_memory: Arc::new(Semaphore::new((budget.pools >> 20) as usize)),
            builds: BuildCache::new(budget.build_cache),
            build_bytes: budget.one_build,
            memory: memory.clone(),
            out_of_memory: out_of_memory.clone(),
        };
        let (registry, queue) = (Registry::new(catalogue), Queue::new(slots, queue));
        let executor = Executor::Own(LocalRuntimes::new(registry.clone(), Arc::new(site)));
        let engine = Arc::new(Self { registry, executor, queue, slots: slots.into(), policy, memory });
        let tended = Arc::downgrade(&engine);
        tokio::spawn(async move {
            loop {
                let is_short = tokio::time::timeout(TEND_EVERY, out_of_memory.notified()).await.is_ok();
                let Some(engine) = tended.upgrade() else { return };
                _ = engine.local_runtimes().map(if is_short {
                    LocalRuntimes::release_memory
                } else {
                    LocalRuntimes::tend
                });
            }
        });
        Ok(engine)
    }

    /// An engine that runs nothing itself, and offers no language until [`Engine::restock`] is called.
    pub fn gateway(config: Config, catalogue: Catalogue, workers: Arc<dyn Workers>) -> Arc<Self> {
        Arc::new(Self {
            registry: Registry::new(catalogue),
            executor: Executor::Workers(workers),
            queue: Queue::new(1, config.queue),
            slots: 0.into(),
            policy: config.policy,
            memory: Memory::new(config.budget().jobs),
        })
    }

    /// Tells a gateway what its workers have, with each language's default version first.
    pub fn restock(&self, stock: Vec<ToolchainInfo>, slots: usize) {
        self.registry.list_stock(stock);
        self.slots.store(slots, Ordering::Relaxed);
        // With no worker, the jobs that wait still get their turns, in which they are refused.
        self.queue.resize(slots.max(1));
    }

    /// What a worker tells its gateways.
    pub fn stock(&self) -> Vec<ToolchainInfo> {
        self.registry.stock()
    }

    /// Finds the toolchains of one language, or of all, and offers those that work in the sandbox.
    ///
    /// One that worked before and has not changed is not tried again, unless `afresh`.
    pub async fn offer(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        self.local_runtimes()?.stock(language, afresh).await
    }

    /// Tries a toolchain in every way, without offering it.
    pub async fn examine(&self, toolchain: Toolchain) -> Trial {
        match self.local_runtimes() {
            Ok(local_runtimes) => local_runtimes.examine(toolchain).await,
            Err(error) => {
                let (language, program) = (toolchain.language.name.clone(), toolchain.program);
                Trial { language, program, result: Err(error.to_string()) }
            }
        }
    }

    /// From now on, offers what is installed and withdraws what is removed.
    pub fn follow_installations(self: &Arc<Self>) {
        let followed = Arc::downgrade(self);
        tokio::spawn(async move {
            while let Some(engine) = followed.upgrade()
                && let Ok(local_runtimes) = engine.local_runtimes()
            {
                match local_runtimes.restock().await {
                    Ok(true) => engine.warm_up(),
                    Ok(false) => {}
                    Err(error) => tracing::warn!(%error, "cannot take up what was installed"),
                }
                drop(engine);
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
    }

    /// Starts the templates of default versions, so that the first call is fast too.
    pub fn warm_up(&self) {
        _ = self.local_runtimes().map(LocalRuntimes::warm_up);
    }

    pub fn languages(&self) -> Vec<LanguageInfo> {
        self.registry.offers()
    }

    /// The installed language of this name or alias.
    pub fn language(&self, language: &str) -> Result<LanguageInfo> {
        self.check_workers_for(language)?;
        self.registry.language(language)
    }

    pub fn policy(&self) -> Policy {
        self.policy
    }

    /// Counts an answer against the memory for jobs, until its reader has taken it.
    pub fn hold(&self, bytes: u64) -> Held {
        self.memory.count(bytes)
    }

    /// A gateway's are those of its workers, and change as they come and go.
    pub fn slots(&self) -> usize {
        self.slots.load(Ordering::Relaxed)
    }

    pub fn has_weak_limits(&self) -> bool {
        self.local_runtimes().is_ok_and(LocalRuntimes::has_weak_limits)
    }

    /// Whether a job could run now.
    pub async fn check(&self) -> Result<()> {
        match &self.executor {
            Executor::Own(local_runtimes) => local_runtimes.check().await,
            Executor::Workers(workers) => workers.check(),
        }
    }

    /// Runs none of the submitted code.
    pub async fn accept(self: &Arc<Self>, job: Job) -> Result<Plan> {
        self.accept_under(self.policy, job).await
    }

    /// For a worker, which holds a job to its gateway's limits. Only the disk is sized before the job comes.
    pub async fn accept_under(&self, policy: Policy, job: Job) -> Result<Plan> {
        let policy = Policy { disk_mb: self.policy.disk_mb, disk_files: self.policy.disk_files, ..policy };
        self.check_workers_for(&job.submission.language)?;
        let target = self.registry.choose(&job.submission.language, &job.submission.version, policy)?;
        match &self.executor {
            Executor::Own(_) => Plan::new(self.registry.clone(), target, job).await,
            Executor::Workers(workers) => {
                Plan::remote(self.registry.clone(), target, job, workers.clone(), self.memory.clone()).await
            }
        }
    }

    /// Refuses as [`Engine::slot`] would now, and takes no place.
    pub fn check_room(&self, caller: &str) -> Result<()> {
        if self.queue.is_full_for(caller) { Err(Error::Overloaded) } else { Ok(()) }
    }

    /// Waits for a turn, or refuses at once if the queue is full. A `caller` is a key, a payer or an address.
    pub async fn slot(&self, caller: &str) -> Result<Slot> {
        self.queue.wait(caller).await
    }

    fn local_runtimes(&self) -> Result<&LocalRuntimes> {
        match &self.executor {
            Executor::Own(local_runtimes) => Ok(local_runtimes),
            Executor::Workers(_) => Err(internal("a gateway has no toolchains")),
        }
    }

    /// A gateway that is cut off from its workers cannot tell what is installed, so it asks the caller to come back.
    fn check_workers_for(&self, language: &str) -> Result<()> {
        match &self.executor {
            Executor::Own(_) => Ok(()),
            Executor::Workers(workers) => self.registry.known(language).and_then(|_| workers.check()),
        }
    }
}
