//! The bodies of the job routes. Unknown fields are ignored with a warning, and null means absent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use tollbox_engine::{
    Checker, Compare, File, Job, MAX_VERSION_BYTES, Mode, Project, RequestedLimits, Source, Submission, Suite, Task,
    Tests,
};

use super::cases::WireCase;
use crate::http::{ApiError, ShortText, Text, from_base64};

/// Where a project runs unless it names another.
const PROJECT_ENVIRONMENT: &str = "dev";

/// What every job takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// A name or an alias, in any case: `python`, `Node.js`, `C++`.
    #[schemars(required)]
    language: Option<String>,
    /// Exact, a prefix (`3.12`), a range, `*` or `latest`.
    version: Option<ShortText<MAX_VERSION_BYTES>>,
    /// A named set of toolchains and libraries, such as `data`.
    environment: Option<String>,
    /// Command-line arguments, passed through no shell.
    args: Option<Vec<Text>>,
    /// Flags for the compiler or interpreter, passed through no shell.
    compiler_options: Option<Vec<Text>>,
    /// Environment variables.
    env: Option<BTreeMap<String, Option<Text>>>,
    /// Files in the work folder.
    files: Option<Vec<WireFile>>,
    limits: Option<RequestedLimits>,
    /// Glob patterns of files to bring back.
    artifacts: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WireFile {
    /// Relative, and may have folders. A lone program needs none.
    name: Option<String>,
    #[schemars(skip)]
    path: Option<String>,
    #[schemars(skip)]
    filename: Option<String>,
    content: String,
    #[serde(default, deserialize_with = "any_case")]
    encoding: Option<Encoding>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[serde(alias = "utf-8")]
    Utf8,
    Base64,
}

#[derive(Deserialize, JsonSchema)]
pub struct ExecuteRequest {
    /// The source code.
    #[schemars(required)]
    code: Option<String>,
    /// The program's standard input.
    stdin: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
pub struct MultiRequest {
    /// By default the language's main file, else the one that holds `main`, else the first.
    entrypoint: Option<String>,
    /// The program's standard input.
    stdin: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerifyRequest {
    /// Saved as `code.py`, `code.js` or the language's equivalent.
    #[schemars(required)]
    code: Option<String>,
    /// Source code that tests it.
    #[schemars(required)]
    tests: Option<String>,
    /// Build `code`, a line break and `tests` as one source, as benchmarks do.
    join: Option<bool>,
    /// A skipped test is a `fail`.
    fail_on_skip: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestRequest {
    /// The source code.
    #[schemars(required)]
    code: Option<String>,
    /// The cases, each `{input, expected}`.
    #[schemars(required)]
    tests: Option<Vec<WireCase>>,
    /// The function to call, if the code has several.
    function: Option<String>,
    #[serde(default, deserialize_with = "any_case")]
    mode: Option<Mode>,
    /// Judge this argument after the call, for work done in place.
    result_from: Option<usize>,
    #[serde(default, deserialize_with = "any_case")]
    compare: Option<Compare>,
    /// For floats, relative or absolute; 1e-9 by default.
    tolerance: Option<f64>,
    ignore_case: Option<bool>,
    checker: Option<Checker>,
    stop_on_failure: Option<bool>,
    /// Call the function for all cases in one process, in order.
    shared_process: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CheckRequest {
    /// The source code; without it, the program is in `files`.
    code: Option<String>,
    /// By default the language's main file, else the one that holds `main`, else the first.
    entrypoint: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProjectRequest {
    /// The project's files.
    files: Option<Vec<WireFile>>,
    /// In place of `files`: a zip or tar.gz file, in base64.
    archive: Option<String>,
    /// A unified diff, which is applied first.
    patch: Option<String>,
    /// A shell command that runs the tests. By default the project's layout decides.
    command: Option<String>,
    /// Its dependencies come from here; `dev` by default.
    environment: Option<String>,
    /// Whose tests to run, if the project has the layouts of several.
    language: Option<String>,
    /// A skipped test is a `fail`.
    fail_on_skip: Option<bool>,
    /// Environment variables.
    env: Option<BTreeMap<String, Option<Text>>>,
    limits: Option<RequestedLimits>,
    /// Glob patterns of files to bring back.
    artifacts: Option<Vec<String>>,
}

impl ExecuteRequest {
    pub fn into_job(self, options: Options) -> Result<Job, ApiError> {
        options.job(code(self.code)?, run(self.stdin))
    }
}

impl MultiRequest {
    pub fn into_job(self, options: Options) -> Result<Job, ApiError> {
        options.job(Source::Files { entrypoint: self.entrypoint }, run(self.stdin))
    }
}

impl VerifyRequest {
    pub fn into_job(self, options: Options) -> Result<Job, ApiError> {
        let (code, source) = (code(self.code)?, required(self.tests, "tests", "the source code of the tests")?);
        let (join, fail_on_skip) = (self.join.unwrap_or(false), self.fail_on_skip.unwrap_or(false));
        options.job(code, Task::Verify(Tests { source, join, fail_on_skip }))
    }
}

impl TestRequest {
    pub fn into_job(self, options: Options) -> Result<Job, ApiError> {
        let Self { function, mode, result_from, compare, tolerance, checker, .. } = self;
        let cases = required(self.tests, "tests", "a list of {input, expected}")?.into_iter().enumerate();
        let cases = cases.map(|(index, case)| case.into_case(index, checker.is_some())).collect::<Result<_, _>>()?;
        let function = given(function);
        let (stop_on_failure, ignore_case) = (self.stop_on_failure.unwrap_or(false), self.ignore_case.unwrap_or(false));
        let shared_process = self.shared_process.unwrap_or(false);
        let suite = Suite {
            cases,
            mode,
            function,
            result_from,
            compare,
            tolerance,
            checker,
            stop_on_failure,
            ignore_case,
            shared_process,
        };
        options.job(code(self.code)?, Task::Test(suite))
    }
}

impl CheckRequest {
    pub fn into_job(self, options: Options) -> Result<Job, ApiError> {
        let source = match (self.code, &options.files) {
            (None, Some(_)) => Source::Files { entrypoint: self.entrypoint },
            (code, _) => Source::Code(required(code, "code", "the source code, unless that is in `files`")?),
        };
        options.job(source, Task::Check)
    }
}

impl ProjectRequest {
    pub fn into_job(self) -> Result<Job, ApiError> {
        let Self { files, archive, patch, command, environment, language, fail_on_skip, env, limits, artifacts } = self;
        let not_base64 = |error| ApiError::invalid(format!("`archive` is not base64: {error}"));
        let project = Project {
            archive: given(archive).map(from_base64).transpose().map_err(not_base64)?.map(Into::into),
            patch: given(patch),
            command: given(command).map(|command| command.replace("\r\n", "\n")),
            language: given(language),
            fail_on_skip: fail_on_skip.unwrap_or(false),
            is_dry_run: false,
        };
        let (language, environment) = (Some("bash".into()), given(environment).or(Some(PROJECT_ENVIRONMENT.into())));
        let options = Options { language, environment, files, env, limits, artifacts, ..Options::default() };
        options.job(Source::default(), Task::Project(project))
    }
}

impl Options {
    fn job(self, source: Source, task: Task) -> Result<Job, ApiError> {
        let files = self.files.into_iter().flatten().enumerate();
        let submission = Submission {
            language: required(self.language, "language", "a name such as python; GET /api/languages lists them")?,
            version: self.version.unwrap_or_default().0,
            source,
            files: files.map(|(index, file)| file.decode(index)).collect::<Result<_, _>>()?,
            args: self.args.into_iter().flatten().map(|Text(argument)| argument).collect(),
            env: self.env.into_iter().flatten().filter_map(|(name, value)| Some((name, value?.0))).collect(),
            limits: self.limits.unwrap_or_default(),
            artifacts: self.artifacts.unwrap_or_default(),
            compiler_args: self.compiler_options.into_iter().flatten().map(|Text(option)| option).collect(),
            builds_entry_alone: false,
            environment: given(self.environment).map(|name| name.trim().to_lowercase()),
        };
        Ok(Job { submission, task })
    }
}

impl WireFile {
    pub fn decode(self, index: usize) -> Result<File, ApiError> {
        let not_base64 = |error| ApiError::invalid(format!("`files[{index}].content` is not base64: {error}"));
        let content = match self.encoding {
            Some(Encoding::Base64) => from_base64(self.content).map_err(not_base64)?,
            _ => self.content.into(),
        };
        Ok(File::new(self.path.or(self.name).or(self.filename).unwrap_or_default(), content))
    }
}

/// Blank text means absent, as a form or a model sends it.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

pub fn required<T>(value: Option<T>, field: &str, what: &str) -> Result<T, ApiError> {
    value.ok_or_else(|| ApiError::invalid(format!("`{field}` is missing; it is {what}")))
}

fn code(code: Option<String>) -> Result<Source, ApiError> {
    required(code, "code", "the source code, as a string").map(Source::Code)
}

fn run(stdin: Option<Text>) -> Task {
    Task::Run { stdin: stdin.unwrap_or_default().0.into() }
}

fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    let name = Option::<String>::deserialize(deserializer)?.map(|name| name.trim().to_lowercase());
    let read = |name: String| {
        T::deserialize(name.into_deserializer()).map_err(|error: serde::de::value::Error| D::Error::custom(error))
    };
    name.filter(|name| !name.is_empty()).map(read).transpose()
}
