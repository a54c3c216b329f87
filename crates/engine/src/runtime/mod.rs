//! Toolchains that are ready to run jobs.

mod pool;
mod shelf;
mod trial;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use shelf::Offer;
pub(crate) use shelf::Shelf;
use tollbox_languages::{Blanks, Language, Step, Toolchain, Version, Warm};
use tollbox_sandbox::{Command, Host, Launch, Sandbox};
pub use trial::Trial;

use self::pool::{Pool, SharedRoot};
use crate::Policy;
use crate::error::Result;

/// What all runtimes share.
pub(crate) struct Site {
    pub host: Arc<Host>,
    pub data_dir: PathBuf,
    pub policy: Policy,
    pub slots: usize,
    pub warm: bool,
}

/// A toolchain and its sandboxes. It holds no process until it is first used.
pub(crate) struct Runtime {
    pub toolchain: Arc<Toolchain>,
    pub version: Version,
    pub site: Arc<Site>,
    cold: Arc<Pool>,
    /// By the exact command that their template ran.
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
        let deepest = if warm { 2 * site.slots + 2 } else { 0 };
        let templates = template_commands(&toolchain, &site.policy).filter(|_| warm);
        let warm =
            templates.map(|command| (command.clone(), Pool::new(root.clone(), Some(command), deepest))).collect();
        Self { cold: Pool::new(root, None, deepest), warm, toolchain, version, site }
    }

    pub fn language(&self) -> &Language {
        &self.toolchain.language
    }

    /// A sandbox for `command` followed by `args`, and how to start it.
    ///
    /// A job is forked only from a template of the very same command and environment, so it cannot tell.
    pub async fn sandbox(&self, mut command: Command, args: &[String]) -> Result<(Sandbox, Launch)> {
        if let Some(pool) = self.warm.get(&command).filter(|pool| pool.is_usable()) {
            match pool.take().await {
                Ok(sandbox) => {
                    return Ok((sandbox, Launch::Resume(args.iter().flat_map(|arg| arg.bytes().chain([0])).collect())));
                }
                Err(error) => {
                    tracing::warn!(language = self.language().name, %error, "cannot start warm; running cold")
                }
            }
        }
        command.argv.extend_from_slice(args);
        Ok((self.cold.take().await?, Launch::Command(command)))
    }

    fn warm_up(&self) {
        let plain = template_commands(&self.toolchain, &self.site.policy).next();
        plain.and_then(|command| self.warm.get(&command)).inspect(|pool| pool.keep_filled());
    }

    fn tend(&self) {
        self.warm.values().chain([&self.cold]).for_each(|pool| pool.tend());
    }
}

/// The commands of the steps that can start warm, as a job with the usual entry point and limits would have them.
fn template_commands(toolchain: &Toolchain, policy: &Policy) -> impl Iterator<Item = Command> {
    let language = &toolchain.language;
    let steps: [Option<(&Step, &String)>; 3] = [
        Some((&language.run, &language.main[0])),
        language.verify.as_ref().map(|verify| (&verify.run, &verify.tests)),
        language.call.as_ref().map(|call| (&call.run, &call.code)),
    ];
    steps.into_iter().flatten().filter(|(step, _)| step.warm == Some(Warm::Fork)).map(|(step, entry)| {
        let memory_mb = policy.defaults.memory_mb.max(step.memory_mb.unwrap_or(0));
        toolchain.command(step, Blanks { entry, sources: &[], memory_mb })
    })
}

/// No lock here guards state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
