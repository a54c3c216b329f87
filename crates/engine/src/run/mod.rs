//! Building a submission once, and running it in fresh sandboxes.

mod cache;
mod files;
mod outcome;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub(crate) use cache::BuildCache;
pub(crate) use files::Folder;
pub use outcome::{Compile, LimitHit, Outcome, Status};
pub(crate) use outcome::{Stage, clip};
use tollbox_languages::{Blanks, Language, Recipe, Step};
use tollbox_sandbox::{Command, File, Job, Limits};

use crate::error::{Error, Result, quoted};
use crate::limits::Allowance;
use crate::runtime::Runtime;
use crate::{Source, Submission};

/// What the kernel takes: 128 KiB for one string. In all it would take more, but nobody needs it.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;
const ALL_ARGUMENTS: usize = 1 << 20;

/// Picks the steps of one kind of job from a language that has them.
pub(crate) type Steps = fn(&Language) -> Option<Recipe<'_>>;

/// A submission that has been checked, with its files in place.
pub(crate) struct Program {
    pub runtime: Arc<Runtime>,
    pub allowance: Allowance,
    steps: Steps,
    folder: Folder,
    entry: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    compile: Option<Compile>,
}

/// What differs between runs of one program.
pub(crate) struct Run {
    pub stdin: Bytes,
    pub files: Vec<File>,
    pub limits: Limits,
    pub collect: Vec<String>,
}

impl Program {
    /// The submission as a program of its own.
    pub fn plain(runtime: Arc<Runtime>, mut submission: Submission) -> Result<Self> {
        let language = runtime.language();
        let files = std::mem::take(&mut submission.files);
        let (folder, entry) = match std::mem::take(&mut submission.source) {
            Source::Code(code) => {
                let mut folder = Folder::new(language, files)?;
                folder.add_source(&language.main[0], &code)?;
                (folder, language.main[0].clone())
            }
            Source::Files { entrypoint } => Folder::with_entry(language, files, entrypoint)?,
        };
        Self::new(runtime, |language| Some(language.recipe()), folder, entry, submission)
    }

    /// Takes the arguments, environment and limits from `submission`.
    pub fn new(
        runtime: Arc<Runtime>,
        steps: Steps,
        folder: Folder,
        entry: String,
        submission: Submission,
    ) -> Result<Self> {
        let Submission { args, env, limits, .. } = submission;
        check_arguments(&args, &env)?;
        Ok(Self {
            allowance: runtime.site.policy.allow(&limits)?,
            runtime,
            steps,
            folder,
            entry,
            args,
            env,
            compile: None,
        })
    }

    pub async fn build_and_run(mut self, stdin: Bytes, caller: Option<&str>) -> Result<Outcome> {
        match self.build(caller).await? {
            Some(failed) => Ok(failed),
            None => Ok(self.run(Run { stdin, ..self.usual_run() }).await?.0.fitted()),
        }
    }

    /// Compiles, if the language does, in a sandbox of its own. Gives an outcome only if that fails.
    ///
    /// A build is kept for its `caller` alone, so that nobody can learn from its speed what another has sent.
    pub async fn build(&mut self, caller: Option<&str>) -> Result<Option<Outcome>> {
        let Some(step) = self.recipe().build else { return Ok(None) };
        let run = Run { limits: self.allowance.for_build(step), collect: step.keep.clone(), ..self.usual_run() };
        let (command, limits) = (self.command(step, &run.limits), run.limits);
        let build = async {
            let (mut outcome, made) = self.perform(Stage::Build, step, run).await?;
            outcome.fail_as_build();
            Ok((outcome, made))
        };
        let (outcome, made) = match caller {
            Some(caller) => {
                let inputs = (caller, self.runtime.id, command, limits, self.folder.files().collect::<Vec<_>>());
                self.runtime.site.builds.get(inputs, build).await?
            }
            None => build.await?,
        };
        if outcome.status != Status::Ok {
            return Ok(Some(outcome));
        }
        self.compile = outcome.compile;
        self.folder.overlay(made);
        Ok(None)
    }

    pub fn build_time(&self) -> Duration {
        self.recipe().build.map_or(Duration::ZERO, |step| self.allowance.for_build(step).wall_time)
    }

    pub fn compile(&self) -> Option<Compile> {
        self.compile.clone()
    }

    pub fn usual_run(&self) -> Run {
        Run {
            stdin: Bytes::new(),
            files: Vec::new(),
            limits: self.allowance.for_run(self.recipe().run),
            collect: Vec::new(),
        }
    }

    /// Gives the outcome and the collected files.
    pub async fn run(&self, run: Run) -> Result<(Outcome, Vec<File>)> {
        let (outcome, files) = self.perform(Stage::Run, self.recipe().run, run).await?;
        Ok((Outcome { compile: self.compile(), ..outcome }, files))
    }

    fn recipe(&self) -> Recipe<'_> {
        let language = self.runtime.language();
        (self.steps)(language).unwrap_or(language.recipe())
    }

    fn command(&self, step: &Step, limits: &Limits) -> Command {
        let sources = self.folder.sources(self.runtime.language(), &self.entry);
        let blanks = Blanks { entry: &self.entry, sources: &sources, memory_mb: limits.memory_bytes >> 20 };
        let mut command = self.runtime.toolchain.command(step, blanks);
        // Beside other files, one of them could be what the program means to load.
        if let (Some(file), None) = (self.folder.files().next(), self.folder.files().nth(1)) {
            let variant =
                step.variants.iter().find(|variant| variant.when.is_match(&String::from_utf8_lossy(&file.content)));
            command.env.extend(variant.into_iter().flat_map(|variant| variant.env.clone()));
        }
        command
    }

    async fn perform(&self, stage: Stage, step: &Step, run: Run) -> Result<(Outcome, Vec<File>)> {
        let Run { stdin, mut files, limits, collect } = run;
        let mut command = self.command(step, &limits);
        let mut args = &[][..];
        if stage == Stage::Run {
            command.env.extend(self.env.clone());
            args = &self.args;
        }
        files.extend(self.folder.files().cloned());
        let (sandbox, launch) = self.runtime.sandbox(command, args, limits.memory_bytes >> 20).await?;
        let mut exit = sandbox.run(Job { launch, files, stdin, limits, collect }).await?;
        let collected = std::mem::take(&mut exit.files);
        Ok((Outcome::of(exit, stage, &limits, self.allowance.disk(), &self.runtime), collected))
    }
}

fn check_arguments(args: &[String], env: &BTreeMap<String, String>) -> Result<()> {
    if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(Error::Invalid(format!(
            "`env` has the name `{}`; a name is not empty and has no `=`",
            quoted(name)
        )));
    }
    let env: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    for (field, strings) in [("args", args), ("env", &env)] {
        if strings.iter().any(|string| string.contains('\0')) {
            return Err(Error::Invalid(format!("`{field}` holds a NUL character, which a program cannot be given")));
        }
        // Each string also takes a pointer.
        let sizes = strings.iter().map(String::len);
        if sizes.clone().any(|size| size > LONGEST_ARGUMENT)
            || sizes.map(|size| size + 9).sum::<usize>() > ALL_ARGUMENTS
        {
            return Err(Error::TooLarge(format!(
                "`{field}` is limited to 128 KiB for each and 1 MiB in all; use `stdin` or `files`"
            )));
        }
    }
    Ok(())
}
