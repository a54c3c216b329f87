//! A `/run_code` request as a job.

use std::collections::BTreeMap;

use serde::Deserialize;
use tollbox_engine::{Engine, File, Job, RequestedLimits, Source, Submission, Task, Tests, quoted};

use super::modes::Mode;
use crate::compat::shared::limit;
use crate::http::{ApiError, Text, from_base64};

const DEFAULT_SECONDS: f64 = 10.0;

#[derive(Deserialize)]
pub struct RunCode {
    code: String,
    pub language: String,
    compile_timeout: Option<f64>,
    run_timeout: Option<f64>,
    #[serde(rename = "memory_limit_MB")]
    memory_limit_mb: Option<f64>,
    stdin: Option<Text>,
    files: Option<BTreeMap<String, Option<String>>>,
    pub fetch_files: Option<Vec<String>>,
}

impl RunCode {
    /// SandboxFusion has no ceilings, so a limit above ours is lowered and not refused.
    pub fn limits(&self, engine: &Engine) -> Result<RequestedLimits, ApiError> {
        let ceilings = engine.policy().ceilings;
        let time = |field, seconds: Option<f64>, ceiling| match seconds.unwrap_or(DEFAULT_SECONDS) {
            ..=0.0 => Err(ApiError::invalid(format!("`{field}` is a number of seconds above zero"))),
            seconds => Ok(limit(seconds * 1000.0, ceiling)),
        };
        Ok(RequestedLimits {
            compile_timeout_ms: time("compile_timeout", self.compile_timeout, ceilings.compile_timeout_ms)?,
            timeout_ms: time("run_timeout", self.run_timeout, ceilings.timeout_ms)?,
            memory_mb: self.memory_limit_mb.filter(|mb| *mb > 0.0).and_then(|mb| limit(mb, ceilings.memory_mb)),
            ..RequestedLimits::default()
        })
    }

    pub fn into_job(self, main: &str, mode: &Mode, limits: RequestedLimits, fetch: &[String]) -> Result<Job, ApiError> {
        let mut files = Vec::new();
        for (path, content) in self.files.into_iter().flatten().filter(|(path, _)| !path.contains("IGNORE_THIS_FILE")) {
            let not_base64 = |error| ApiError::invalid(format!("`files`: `{}` is not base64: {error}", quoted(&path)));
            let content = content.map(from_base64).transpose().map_err(not_base64)?;
            files.extend(content.map(|content| File::new(path, content)));
        }
        let is_open =
            self.code.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with(&mode.opening);
        let code = if is_open { self.code } else { format!("{} {}", mode.opening, self.code) };
        let run = Task::Run { stdin: self.stdin.unwrap_or_default().0.into() };
        let (source, task) = if mode.tests {
            (Source::Code(String::new()), Task::Verify(Tests { source: code, ..Tests::default() }))
        } else if files.iter().any(|file| file.path == main) {
            // SandboxFusion saves the code under a random name, so its callers' files may have ours.
            let entry = format!("run_{main}");
            files.push(File::new(&entry, code));
            (Source::Files { entrypoint: Some(entry) }, run)
        } else {
            (Source::Code(code), run)
        };
        let Mode { language, compiler_args, env, .. } = mode.clone();
        let artifacts = fetch.iter().map(|path| as_pattern(path)).collect();
        let submission =
            Submission { language, source, files, env, limits, artifacts, compiler_args, ..Submission::default() };
        Ok(Job { submission, task })
    }
}

/// The glob that matches this path alone.
fn as_pattern(path: &str) -> String {
    path.chars().flat_map(|c| r"*?[{\".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
