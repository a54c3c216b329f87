use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::Semaphore;
use tollbox_languages::{Catalogue, Toolchain};
use tollbox_sandbox::Host;

use crate::error::{Result, internal};
use crate::judge::{TestPlan, VerifyPlan};
use crate::memory::Memory;
use crate::queue::Queue;
use crate::run::{BuildCache, Program};
use crate::runtime::{Shelf, Site};
use crate::{Console, Held, Job, Offer, Outcome, Policy, Slot, Task, TestReport, Trial, Verification};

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
    pub pool_memory_mb: u32,
    pub build_cache_mb: u32,
    /// What running jobs and unread answers may hold together; by default half of what this process may use.
    pub job_memory_mb: Option<u32>,
    pub allow_weak_limits: bool,
}

pub struct Engine {
    shelf: Shelf,
    queue: Queue,
    site: Arc<Site>,
}

/// A job that nothing is wrong with.
pub struct Plan(Work);

enum Work {
    Run(Program, Bytes, Option<Console>),
    Check(Program),
    Verify(VerifyPlan),
    Test(Box<TestPlan>),
}

pub enum Answer {
    Ran(Outcome),
    Verified(Verification),
    Tested(TestReport),
}

impl Engine {
    /// An engine that offers no language until [`Engine::offer`] is called.
    pub fn start(config: Config, catalogue: Catalogue) -> Result<Arc<Self>> {
        let Config { data_dir, mut policy, slots, queue, warm, pool_memory_mb, build_cache_mb, .. } = config;
        let host = Host::open(config.allow_weak_limits)?;
        let memory = config.job_memory_mb.map_or(tollbox_sandbox::memory_bytes() / 2, |mb| u64::from(mb) << 20);
        // No job may ask for more than all of them have.
        policy.ceilings.memory_mb = policy.ceilings.memory_mb.min(memory >> 20);
        // One for each core, so that a job is as fast on a full server as on an idle one.
        let slots = slots.unwrap_or(std::thread::available_parallelism().map_or(1, usize::from));
        let memory = Memory::new(memory);
        let (pool_memory, builds) =
            (Arc::new(Semaphore::new(pool_memory_mb as usize)), BuildCache::new(build_cache_mb));
        let site = Arc::new(Site { host, data_dir, policy, slots, warm, pool_memory, builds, memory });
        let engine =
            Arc::new(Self { shelf: Shelf::new(catalogue, site.clone()), queue: Queue::new(slots, queue), site });
        let tended = Arc::downgrade(&engine);
        tokio::spawn(async move {
            while tended.upgrade().map(|engine| engine.shelf.tend()).is_some() {
                tokio::time::sleep(Duration::from_secs(10)).await;
            }
        });
        Ok(engine)
    }

    /// Finds the toolchains of one language, or of all, and offers those that work in the sandbox.
    ///
    /// One that worked before and has not changed is not tried again, unless `afresh`.
    pub async fn offer(&self, language: Option<&str>, afresh: bool) -> Result<Vec<Trial>> {
        self.shelf.stock(language, afresh).await
    }

    /// Tries a toolchain in every way, without offering it.
    pub async fn examine(&self, toolchain: Toolchain) -> Trial {
        self.shelf.examine(toolchain).await
    }

    /// From now on, offers what is installed and withdraws what is removed.
    pub fn follow_installations(self: &Arc<Self>) {
        let followed = Arc::downgrade(self);
        tokio::spawn(async move {
            while let Some(engine) = followed.upgrade() {
                match engine.shelf.restock().await {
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
        self.shelf.warm_up();
    }

    pub fn languages(&self) -> Vec<Offer> {
        self.shelf.offers()
    }

    /// The installed language of this name or alias.
    pub fn offer_of(&self, language: &str) -> Result<Offer> {
        self.shelf.offer_of(language)
    }

    pub fn policy(&self) -> Policy {
        self.site.policy
    }

    /// Counts an answer against the memory for jobs, until its reader has taken it.
    pub fn hold(&self, bytes: u64) -> Held {
        self.site.memory.count(bytes)
    }

    pub fn slots(&self) -> usize {
        self.site.slots
    }

    pub fn has_weak_limits(&self) -> bool {
        self.site.host.has_weak_limits()
    }

    /// Whether a sandbox can be made now.
    pub async fn check(&self) -> Result<()> {
        self.shelf.check().await
    }

    /// Runs none of the submitted code.
    pub async fn accept(self: &Arc<Self>, Job { submission, task }: Job) -> Result<Plan> {
        let runtime = self.shelf.choose(&submission.language, &submission.version)?;
        let engine = self.clone();
        // Parsing can take long enough to hold up other requests.
        let work = match task {
            Task::Run { stdin } => {
                Ok(Program::plain(runtime, submission).map(|program| Work::Run(program, stdin, None)))
            }
            Task::Check => Ok(Program::for_checking(runtime, submission).map(Work::Check)),
            Task::Verify { tests } => {
                tokio::task::spawn_blocking(move || VerifyPlan::new(runtime, submission, tests).map(Work::Verify)).await
            }
            Task::Test(suite) => {
                let plan =
                    move || TestPlan::new(&engine.shelf, runtime, submission, suite).map(Box::new).map(Work::Test);
                tokio::task::spawn_blocking(plan).await
            }
        };
        work.map_err(internal)?.map(Plan)
    }

    /// Waits for a turn, or refuses at once if the queue is full. A `caller` is a key, a payer or an address.
    pub async fn slot(&self, caller: &str) -> Result<Slot> {
        self.queue.wait(caller).await
    }
}

impl Plan {
    /// The longest that its builds and one run can take. Further cases use whatever time they are given.
    pub fn time_needed(&self) -> Duration {
        let (program, checker) = match &self.0 {
            Work::Run(program, ..) => (program, None),
            Work::Check(program) => return program.build_time(),
            Work::Verify(plan) => (&plan.program, None),
            Work::Test(plan) => (&plan.runner.program, plan.runner.checker.as_ref()),
        };
        let builds: Duration = [program].into_iter().chain(checker.map(|it| &it.0)).map(Program::build_time).sum();
        builds + program.usual_run().limits.wall_time
    }

    /// The name and version of what it runs in.
    pub fn language(&self) -> (String, String) {
        let Program { runtime, .. } = match &self.0 {
            Work::Run(program, ..) | Work::Check(program) => program,
            Work::Verify(plan) => &plan.program,
            Work::Test(plan) => &plan.runner.program,
        };
        (runtime.language().name.clone(), runtime.version.to_string())
    }

    /// Lets a plain run be watched and typed to. Other jobs tell a console nothing.
    pub fn attach(&mut self, console: Console) {
        if let Work::Run(.., place) = &mut self.0 {
            *place = Some(console);
        }
    }

    /// Cases that have not started by `deadline` are skipped, and the last gets what time is left.
    pub async fn run(self, slot: Slot, deadline: Option<Instant>) -> Result<Answer> {
        match self.0 {
            Work::Run(program, stdin, console) => {
                program.build_and_run(stdin, Some(&slot.caller), console).await.map(Answer::Ran)
            }
            Work::Check(program) => {
                let built = program.built(Some(&slot.caller)).await?;
                built.map(|(outcome, _)| Answer::Ran(outcome)).ok_or_else(|| internal("there is nothing to check with"))
            }
            Work::Verify(plan) => plan.run(&slot.caller).await.map(Answer::Verified),
            Work::Test(plan) => plan.run(&slot, deadline).await.map(Answer::Tested),
        }
    }
}
