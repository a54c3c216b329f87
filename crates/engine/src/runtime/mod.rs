//! Toolchains that are ready to run jobs.

mod pool;
mod shelf;
mod source;
mod trial;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use shelf::Offer;
pub(crate) use shelf::Shelf;
use tokio::sync::Semaphore;
use tollbox_languages::{Blanks, Language, Toolchain, Version, Warm};
use tollbox_sandbox::{Command, Host, Launch, Sandbox};
pub use trial::Trial;

use self::pool::Pool;
use self::source::SharedRoot;
use crate::Policy;
use crate::error::Result;
use crate::run::BuildCache;

/// What all runtimes share.
#[derive(Clone)]
pub(crate) struct Site {
    pub host: Arc<Host>,
    pub data_dir: PathBuf,
    pub policy: Policy,
    pub slots: usize,
    pub warm: bool,
    /// A permit for each MiB that waiting sandboxes may hold.
    pub pool_memory: Arc<Semaphore>,
    pub builds: BuildCache,
}

/// A toolchain and its sandboxes. It holds no process until it is first used.
pub(crate) struct Runtime {
    /// Differs from every other runtime's.
    pub id: u64,
    pub toolchain: Arc<Toolchain>,
    pub version: Version,
    pub site: Arc<Site>,
    cold: Arc<Pool>,
    /// By the exact command that was started.
    warm: HashMap<Command, Arc<Pool>>,
}

impl Runtime {
    fn new(
        toolchain: Arc<Toolchain>,
        version: Version,
        site: Arc<Site>,
        prepared: Option<PathBuf>,
        warm: bool,
    ) -> Self {
        let root = SharedRoot::new(site.host.clone(), toolchain.layout(prepared.as_deref(), site.policy.disk()));
        let pool = |start| Pool::new(root.clone(), start, if warm { site.slots } else { 0 }, site.pool_memory.clone());
        let starts = warm_starts(&toolchain, &site.policy).into_iter().filter(|_| warm);
        let warm = starts.map(|(command, how)| (command.clone(), pool(Some((command, how))))).collect();
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), cold: pool(None), warm, toolchain, version, site }
    }

    pub fn language(&self) -> &Language {
        &self.toolchain.language
    }

    /// A sandbox for `command` followed by `args`, and how to start it.
    ///
    /// A job starts warm only from the very same command and environment, so it cannot tell.
    pub async fn sandbox(&self, mut command: Command, args: &[String], memory_mb: u64) -> Result<(Sandbox, Launch)> {
        if let Some(pool) = self.warm.get(&command)
            && let Some(sandbox) = pool.take_warm(memory_mb).await
        {
            return Ok((sandbox, Launch::Resume(args.iter().flat_map(|arg| arg.bytes().chain([0])).collect())));
        }
        command.argv.extend_from_slice(args);
        Ok((self.cold.take().await?, Launch::Command(command)))
    }

    fn warm_up(&self) {
        if self.language().preheat {
            let plain = warm_starts(&self.toolchain, &self.site.policy).into_iter().next();
            plain.and_then(|(command, _)| self.warm.get(&command)).inspect(|pool| pool.keep_filled());
        }
    }

    fn tend(&self) {
        self.pools().for_each(|pool| pool.tend());
    }

    fn pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.warm.values().chain([&self.cold])
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.pools().for_each(|pool| pool.empty());
    }
}

/// The commands of the steps that can start warm, as a job with the usual files and limits would have them.
fn warm_starts(toolchain: &Toolchain, policy: &Policy) -> Vec<(Command, Warm)> {
    let language = &toolchain.language;
    let recipes = [
        Some((language.recipe(), vec![language.main[0].clone()])),
        language.verify.as_ref().map(|verify| (verify.recipe(), vec![verify.tests.clone(), verify.code.clone()])),
        language.call.as_ref().map(|call| (call.recipe(), vec![call.code.clone()])),
    ];
    let mut starts = Vec::new();
    for (recipe, sources) in recipes.iter().flatten() {
        for (step, how) in
            [Some(recipe.run), recipe.build].into_iter().flatten().filter_map(|step| Some((step, step.warm?)))
        {
            let memory_mb = policy.defaults.memory_mb.max(step.memory_mb.unwrap_or(0));
            let command = toolchain.command(step, Blanks { entry: &sources[0], sources, memory_mb });
            starts.push((command.clone(), how));
            for variant in &step.variants {
                let env = command.env.clone().into_iter().chain(variant.env.clone()).collect();
                starts.push((Command { env, ..command.clone() }, how));
            }
        }
    }
    starts
}

/// No lock here guards state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
