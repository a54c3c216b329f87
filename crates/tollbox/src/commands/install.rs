//! What installing languages and installing libraries share: say the size, draft, try, commit.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use console::style;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::task::block_in_place;
use tollbox_engine::Engine;
use tollbox_languages::{Installer, Progress, Store, Wish};

use super::say;
use crate::settings::Sandboxing;

/// How many toolchains are committed together, and so the most that an interruption undoes.
const BATCH: usize = 16;

#[derive(Args)]
pub struct Installing {
    /// Debian's packages come from here [default: the host's own mirror, else Debian's]
    #[arg(long, env = "TOLLBOX_DEBIAN_MIRROR", value_name = "URL")]
    debian_mirror: Option<String>,
    #[command(flatten)]
    pub sandboxing: Sandboxing,
}

/// An open store, and a line at the foot of the terminal that shows what is being done to it.
pub struct Session {
    pub installer: Installer,
    spinner: ProgressBar,
}

impl Installing {
    pub fn open(&self) -> Result<Session> {
        let look = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg:.dim}")?;
        let spinner = ProgressBar::new_spinner().with_style(look).with_finish(indicatif::ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(200));
        let shown = spinner.clone();
        let report = move |progress: Progress| match progress {
            Progress::Step(step) => shown.suspend(|| say(step)),
            Progress::Detail(line) => shown.set_message(line.replace(char::is_control, " ")),
        };
        let store = Store::at(&self.sandboxing.storage.data_dir()?);
        Ok(Session { installer: Installer::open(store, self.debian_mirror.clone(), report)?, spinner })
    }
}

impl Session {
    pub fn say(&self, line: impl std::fmt::Display) {
        self.spinner.suspend(|| say(line));
    }

    pub async fn install(mut self, installing: &Installing, mut wishes: Vec<Wish>, dry_run: bool) -> Result<ExitCode> {
        let started = Instant::now();
        wishes.retain(|wish| !self.installer.has(wish));
        if wishes.is_empty() {
            self.say("All of that is installed already.");
            return Ok(ExitCode::SUCCESS);
        }
        let (size, free) = (self.installer.size_mb(&wishes), self.installer.free_mb()?);
        self.say(format_args!("To install: {}", names(&wishes)));
        self.say(format_args!("That takes about {} of disk, and {} is free.", gigabytes(size), gigabytes(free)));
        if dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(size < free, "the disk has too little room; free some, install less, or choose another --data-dir");
        self.installer.check_helpers(&wishes)?;
        let engine = installing.sandboxing.engine(false)?;

        let mut failed = Vec::new();
        for (index, batch) in wishes.chunks(BATCH).enumerate() {
            if wishes.len() > BATCH {
                self.say(style(format!("Part {} of {}", index + 1, wishes.len().div_ceil(BATCH))).bold());
            }
            failed.extend(self.install_batch(&engine, batch).await?);
        }
        // An upgraded dependency voids the passes of other languages, and a server should not have to renew them.
        self.spinner.set_message("Trying the other languages");
        engine.offer(None, false).await?;
        drop(engine);
        let (done, seconds) = (wishes.len() - failed.len(), started.elapsed().as_secs());
        self.say(format_args!("Installed {done} of {} in {seconds} s.", wishes.len()));
        if !failed.is_empty() {
            self.say(format_args!("Not installed: {}", names(&failed)));
            return Ok(ExitCode::FAILURE);
        }
        self.installer.forget_downloads();
        Ok(ExitCode::SUCCESS)
    }

    /// Gives those that failed.
    async fn install_batch(&mut self, engine: &Engine, batch: &[Wish]) -> Result<Vec<Wish>> {
        let mut draft = block_in_place(|| self.installer.draft(batch))?;
        self.spinner.set_message("Warming caches, and trying each language in the sandbox");
        let trials = stream::iter(std::mem::take(&mut draft.toolchains)).map(async |(wish, made)| match made {
            Ok(toolchain) => (wish, engine.examine(toolchain).await.result),
            Err(error) => (wish, Err(error.to_string())),
        });
        let mut trials = trials.buffer_unordered(engine.slots());
        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        while let Some((wish, result)) = trials.next().await {
            self.say(verdict(&wish.to_string(), &result));
            if result.is_ok() { &mut passed } else { &mut failed }.push(wish);
        }
        block_in_place(|| self.installer.commit(draft, &passed))?;
        Ok(failed)
    }
}

/// One line, or more for a failure, on how a toolchain fared.
pub fn verdict(name: &str, result: &Result<String, String>) -> String {
    match result {
        Ok(version) => format!("{} {name:<16}{version}", style("ok  ").green()),
        Err(cause) => format!("{} {name:<16}{}", style("FAIL").red(), cause.replace('\n', "\n     ")),
    }
}

fn names(wishes: &[Wish]) -> String {
    Vec::from_iter(wishes.iter().map(Wish::to_string)).join(", ")
}

fn gigabytes(megabytes: u64) -> String {
    if megabytes < 1000 { format!("{megabytes} MB") } else { format!("{:.1} GB", megabytes as f64 / 1000.0) }
}
