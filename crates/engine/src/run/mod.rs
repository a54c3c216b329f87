//! Building a submission once, and running it in fresh sandboxes.

mod artifacts;
mod cache;
mod console;
mod files;
mod fit;
mod outcome;

use std::collections::BTreeMap;
use std::time::Duration;

pub use artifacts::{Artifact, Encoding};
use bytes::Bytes;
pub(crate) use cache::BuildCache;
pub use console::{Console, Event, Terminal};
pub(crate) use files::Folder;
pub(crate) use fit::clip;
use futures_util::future::OptionFuture;
use outcome::Stage;
pub use outcome::{Compile, LimitHit, Outcome, Raw, Status};
use tollbox_languages::{Blanks, Language, Recipe, Step};
use tollbox_sandbox::{Collected, Command, File, Limit, Limits, Wanted};

use crate::error::{Error, Result, quoted};
use crate::limits::{ARTIFACT_BYTES, JobLimits};
use crate::registry::Target;
use crate::runtime::Order;
use crate::{Source, Submission};

/// What the kernel takes: 128 KiB for one string. In all it would take more, but nobody needs it.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;
const ALL_ARGUMENTS: usize = 1 << 20;

/// Picks the steps of one kind of job from a language that has them.
pub(crate) type Steps = fn(&Language) -> Option<Recipe<'_>>;

/// A submission that has been checked, with its files in place.
pub(crate) struct Program {
    pub target: Target,
    pub job_limits: JobLimits,
    /// What one run's artifacts may take as JSON.
    pub artifact_room: usize,
    steps: Steps,
    folder: Folder,
    entry: String,
    /// Takes the place of the language's build: the step, and its entry point.
    build_script: Option<(Step, String)>,
    args: Vec<String>,
    compiler_args: Vec<String>,
    env: BTreeMap<String, String>,
    artifacts: Vec<String>,
    compile: Option<Compile>,
}

/// What differs between runs of one program.
pub(crate) struct Run {
    pub stdin: Bytes,
    pub files: Vec<File>,
    pub limits: Limits,
    /// What the engine itself wants back.
    pub collect: Wanted,
    pub console: Option<Console>,
}

impl Program {
    /// The submission as a program of its own.
    pub fn plain(target: Target, submission: Submission) -> Result<Self> {
        let mut program = Self::whole(target, |language| Some(language.recipe()), submission)?;
        let language = program.target.language();
        if let Some(plots) = &language.plots
            && let mut sources = program.folder.files().filter(|file| language.is_source(&file.path))
            && sources.any(|file| plots.when.is_match(&String::from_utf8_lossy(&file.content)))
        {
            program.env = plots.env.clone().into_iter().chain(program.env).collect();
            program.artifacts.push(format!("{}*", artifacts::PLOTS));
        }
        Ok(program)
    }

    /// The submission as a program whose build finds its errors, and which is never run.
    pub fn for_checking(target: Target, submission: Submission) -> Result<Self> {
        let steps: Steps =
            |language| Some(Recipe { build: language.check.as_ref().or(language.build.as_ref()), run: &language.run });
        let program = Self::whole(target, steps, submission)?;
        if program.build_step().is_none() {
            let name = &program.target.language().name;
            return Err(Error::Invalid(format!("`language`: {name} cannot be checked without being run")));
        }
        Ok(program)
    }

    fn whole(target: Target, steps: Steps, mut submission: Submission) -> Result<Self> {
        let language = target.language();
        let files = std::mem::take(&mut submission.files);
        let mut build_script = None;
        let (folder, entry) = match std::mem::take(&mut submission.source) {
            Source::Code(code) => {
                let mut folder = Folder::new(language, files)?;
                folder.add_source(&language.main[0], &code)?;
                (folder, language.main[0].clone())
            }
            Source::Files { entrypoint } => Folder::with_entry(language, files, entrypoint)?,
            Source::Scripts { build, run } => {
                let (mut folder, entry) = Folder::with_entry(language, files, Some(run))?;
                if let Some(script) = build {
                    let Step { command, env, .. } = &language.run;
                    let step =
                        Step { command: command.clone(), env: env.clone(), keep: vec!["**".into()], ..Step::default() };
                    build_script = Some((step, folder.entry_named(&script)?));
                }
                (folder, entry)
            }
        };
        Ok(Self { build_script, ..Self::new(target, steps, folder, entry, submission)? })
    }

    /// Takes all but the files and the source from `submission`.
    pub fn new(target: Target, steps: Steps, folder: Folder, entry: String, submission: Submission) -> Result<Self> {
        let Submission { args, env, limits, artifacts, compiler_args, .. } = submission;
        check_arguments(&args, &compiler_args, &env)?;
        let program = Self {
            job_limits: target.policy.allow(&limits)?,
            artifact_room: ARTIFACT_BYTES,
            target,
            steps,
            folder,
            entry,
            build_script: None,
            args,
            compiler_args,
            env,
            artifacts: artifacts::patterns(artifacts)?,
            compile: None,
        };
        if !program.compiler_args.is_empty() && !program.recipe().build.is_some_and(Step::takes_options) {
            return Err(Error::Invalid(format!("{} takes no compiler options", program.target.language().name)));
        }
        Ok(program)
    }

    pub async fn build_and_run(
        mut self,
        stdin: Bytes,
        caller: Option<&str>,
        console: Option<Console>,
    ) -> Result<Outcome> {
        let tell = |event| console.iter().for_each(|console| console.tell(Event::clone(&event)));
        self.build_step().inspect(|_| tell(Event::Building));
        let failed = self.build(caller).await?;
        failed.as_ref().map_or(&self.compile, |failed| &failed.compile).clone().map(Event::Built).map(tell);
        if let Some(failed) = failed {
            return Ok(failed);
        }
        tell(Event::Running);
        Ok(self.run(Run { stdin, console, ..self.usual_run() }).await?.0.fitted())
    }

    /// Compiles, if the language does, in a sandbox of its own. Gives an outcome only if that fails.
    pub async fn build(&mut self, caller: Option<&str>) -> Result<Option<Outcome>> {
        let Some((outcome, made)) = self.built(caller).await? else { return Ok(None) };
        if outcome.status != Status::Ok {
            return Ok(Some(outcome));
        }
        self.compile = outcome.compile;
        self.folder.overlay(made);
        Ok(None)
    }

    /// A build is kept for its `caller` alone, so that nobody can learn from its speed what another has sent.
    pub async fn built(&self, caller: Option<&str>) -> Result<Option<(Outcome, Vec<File>)>> {
        let Some((step, entry)) = self.build_step() else { return Ok(None) };
        let runtime = self.target.runtime()?;
        let bytes = self.job_limits.disk().bytes.min(runtime.site.build_bytes);
        let collect = Wanted { patterns: step.keep.clone(), bytes };
        let run = Run { limits: self.job_limits.for_build(step), collect, ..self.usual_run() };
        let (command, limits) = (self.command(step, entry, &run.limits)?, run.limits);
        let build = async {
            let (mut outcome, made) = self.perform(Stage::Build, command.clone(), run).await?;
            outcome.read_as_build();
            Ok((outcome, made.files))
        };
        let Some(caller) = caller else { return build.await.map(Some) };
        let inputs = (caller, runtime.id, &command, &step.keep, limits, self.folder.files().collect::<Vec<_>>());
        runtime.site.builds.get(inputs, build).await.map(Some)
    }

    pub fn build_time(&self) -> Duration {
        self.build_step().map_or(Duration::ZERO, |(step, _)| self.job_limits.for_build(step).wall_time)
    }

    pub fn compile(&self) -> Option<Compile> {
        self.compile.clone()
    }

    pub fn usual_run(&self) -> Run {
        let limits = self.job_limits.for_run(self.recipe().run);
        Run { stdin: Bytes::new(), files: Vec::new(), limits, collect: Wanted::default(), console: None }
    }

    /// Gives the outcome and the collected files.
    pub async fn run(&self, run: Run) -> Result<(Outcome, Collected)> {
        let mut command = self.command(self.recipe().run, &self.entry, &run.limits)?;
        command.env.extend(self.env.clone());
        let (outcome, files) = self.perform(Stage::Run, command, run).await?;
        Ok((Outcome { compile: self.compile(), ..outcome }, files))
    }

    fn recipe(&self) -> Recipe<'_> {
        let language = self.target.language();
        (self.steps)(language).unwrap_or(language.recipe())
    }

    fn build_step(&self) -> Option<(&Step, &str)> {
        let script = self.build_script.as_ref().map(|(step, entry)| (step, &**entry));
        script.or(self.recipe().build.map(|step| (step, &*self.entry)))
    }

    fn command(&self, step: &Step, entry: &str, limits: &Limits) -> Result<Command> {
        let sources = &self.folder.sources(self.target.language(), entry);
        let blanks = Blanks { entry, sources, options: &self.compiler_args, memory_mb: limits.memory_bytes >> 20 };
        // Beside other files, one of them could be what the program means to load.
        let lone = self.folder.files().next().filter(|_| self.folder.files().nth(1).is_none());
        let variant = lone.and_then(|file| {
            step.variants.iter().find(|variant| variant.when.is_match(&String::from_utf8_lossy(&file.content)))
        });
        Ok(self.target.runtime()?.toolchain.command(step, variant, blanks))
    }

    async fn perform(&self, stage: Stage, command: Command, run: Run) -> Result<(Outcome, Collected)> {
        let Run { stdin, mut files, limits, collect, console } = run;
        let (args, artifacts) =
            if stage == Stage::Run { (&self.args[..], &self.artifacts[..]) } else { Default::default() };
        let (mut disk, own_bytes) = (self.job_limits.disk(), collect.bytes);
        let collect = vec![collect, Wanted { patterns: artifacts.into(), bytes: self.artifact_room as u64 }];
        files.extend(self.folder.files().cloned().chain(console.as_ref().map(|_| Console::mark())));
        let (live, relay) = console.map(|console| console.connect(limits.wall_time)).unzip();
        let order = Order { command, args, files, stdin, limits, collect };
        let runtime = self.target.runtime()?;
        let (exit, _) = tokio::join!(runtime.run(order, live), OptionFuture::from(relay));
        let (mut exit, collected) = exit?;

        let [own, artifacts]: [Collected; 2] = collected.try_into().unwrap_or_default();
        if stage == Stage::Build && own.is_partial {
            (exit.limit, disk.bytes) = (exit.limit.or(Some(Limit::Files)), own_bytes);
        }
        let mut outcome = Outcome::of(exit, stage, &limits, disk, runtime);
        let (artifacts, is_partial) = artifacts::fitting(artifacts, self.artifact_room);
        (outcome.artifacts, outcome.truncated) = (artifacts, outcome.truncated || is_partial);
        Ok((outcome, own))
    }
}

fn check_arguments(args: &[String], compiler_args: &[String], env: &BTreeMap<String, String>) -> Result<()> {
    if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(Error::Invalid(format!(
            "`env` has the name `{}`; a name is not empty and has no `=`",
            quoted(name)
        )));
    }
    let env: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    for (field, strings) in [("args", args), ("compiler options", compiler_args), ("env", &env)] {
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
