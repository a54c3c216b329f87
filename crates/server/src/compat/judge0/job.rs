//! A submission as the engine's job.

use std::sync::Arc;
use std::time::Duration;

use tollbox_engine::{Engine, Error, File, Job, Plan, RequestedLimits, Slot, Source, Task};

use super::archive;
use super::submission::{Base64, Checked, FieldErrors, Submission};
use super::verdict::{ACCEPTED, Verdict};
use crate::ApiError;
use crate::admission::Permit;
use crate::compat::{client_error_message, limit, outcome_of};

/// A submission that nothing is wrong with.
pub struct Accepted {
    pub submission: Submission,
    files: Vec<File>,
    /// Of its first run.
    plan: Plan,
}

impl Accepted {
    /// `room` is what its zip may unpack to.
    pub async fn new(engine: &Arc<Engine>, submission: Submission, room: &mut usize) -> Checked<Self> {
        let fault = |field, message| Ok(Err(FieldErrors::from([(field, vec![message])])));
        let (zip, mut left, mut files) = (submission.additional_files.clone(), *room, Ok(Vec::new()));
        if let Some(Base64(zip)) = zip {
            let unpacking = tokio::task::spawn_blocking(move || (archive::unpack(&zip, &mut left), left));
            (files, *room) = unpacking.await.map_err(ApiError::internal)?;
        }
        let files = match files {
            Ok(files) => files,
            Err(message) => return fault("additional_files", message),
        };
        match submission.plan(engine, &files).await {
            Ok(plan) => Ok(Ok(Self { submission, files, plan })),
            // Rails files under `base` what belongs to no one attribute.
            Err(error) => fault("base", client_error_message(error)?),
        }
    }

    pub fn time_needed(&self) -> Duration {
        self.plan.time_needed() * self.submission.number_of_runs as u32
    }

    /// Stops at the first run that is not accepted. Time and memory are means.
    pub async fn run(
        self,
        engine: &Arc<Engine>,
        permit: &Permit,
        slot: Slot,
    ) -> Result<(Submission, Verdict), ApiError> {
        let Self { submission, files, plan } = self;
        let mut verdict = Verdict::of(&submission, outcome_of(plan.run(slot, None).await?)?);
        for earlier in 1..submission.number_of_runs {
            if verdict.status_id != ACCEPTED {
                break;
            }
            let plan = submission.plan(engine, &files).await.map_err(ApiError::internal)?;
            let slot = permit.next_slot(permit.finish_by().map(|end| end - plan.time_needed())).await?;
            verdict =
                Verdict::of(&submission, outcome_of(plan.run(slot, None).await?)?).averaged_with(&verdict, earlier);
        }
        Ok((submission, verdict))
    }
}

impl Submission {
    async fn plan(&self, engine: &Arc<Engine>, files: &[File]) -> Result<Plan, Error> {
        engine.accept(self.job(engine, files.into())?).await
    }

    fn job(&self, engine: &Engine, mut files: Vec<File>) -> Result<Job, Error> {
        let gone = || Error::Invalid(format!("language with id {} doesn't exist", self.language_id));
        let language = self.edition.language(self.language_id).ok_or_else(gone)?;
        let words = |line: &Option<String>| line.as_deref().and_then(shlex::split).unwrap_or_default();
        let (main, mut compiler_args) = (engine.language(&language.language)?.main, words(&self.compiler_options));
        // Every source file is compiled anyway, and naming one again would define its contents twice.
        let extension = &main[main.rfind('.').unwrap_or_default()..];
        compiler_args.retain(|word| !(word.ends_with(extension) && files.iter().any(|file| file.path == *word)));

        let source = match (&language.file, self.source_code.clone()) {
            (Some(theirs), Some(Base64(code))) => {
                files.retain(|file| file.path != *theirs);
                // Under our own name for it a program starts warm.
                let mut entry = if files.iter().any(|file| file.path == main) { theirs.clone() } else { main };
                if let Some(script) = &language.script {
                    entry = format!(".{theirs}.sh");
                    files.extend([File::new(&entry, script.clone()), File::new(theirs, code)]);
                } else {
                    files.push(File::new(&entry, code));
                }
                Source::Files { entrypoint: Some(entry) }
            }
            _ => {
                let script = |names: [&str; 2]| {
                    names.into_iter().find(|name| files.iter().any(|file| file.path == *name)).map(String::from)
                };
                let no_run = || Error::Invalid("`additional_files` needs `run` or `run.sh`, at the zip's root".into());
                Source::Scripts {
                    build: script(["compile.sh", "compile"]),
                    run: script(["run.sh", "run"]).ok_or_else(no_run)?,
                }
            }
        };
        let (most, cpu_ms) = (engine.policy().ceilings, self.cpu_time_limit.0 * 1000.0);
        let limits = RequestedLimits {
            timeout_ms: limit(self.wall_time_limit.0 * 1000.0, most.timeout_ms),
            // To isolate, zero is no limit.
            cpu_ms: limit(cpu_ms, most.timeout_ms).filter(|_| cpu_ms > 0.0),
            memory_mb: self.memory_limit.and_then(|kb| limit(kb as f64 / 1024.0, most.memory_mb)),
            output_bytes: limit(self.max_file_size as f64 * 1024.0, most.output_bytes),
            compile_timeout_ms: None,
        };
        let (language, args) = (language.language.clone(), words(&self.command_line_arguments));
        Ok(Job {
            submission: tollbox_engine::Submission {
                language,
                source,
                files,
                args,
                compiler_args,
                limits,
                ..Default::default()
            },
            task: Task::Run { stdin: self.stdin.clone().map(|Base64(stdin)| stdin).unwrap_or_default() },
        })
    }
}
