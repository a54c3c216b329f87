//! A submission's attributes: read as Rails would, and kept as Judge0 shows them with `base64_encoded=true`.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tollbox_engine::{Engine, Json, Policy, quoted};

use super::callback::Callbacks;
use super::charge::Charge;
use super::form::{Attributes, FieldErrors, Form};
use super::languages::Edition;
use crate::compat::shared::client_error_message;
use crate::http::ApiError;

pub const MAX_RUNS: u64 = 20;
pub const MAX_OUTPUT_KB: u64 = 4096;
pub const STACK_KB: u64 = 256 << 10;
const DEFAULT_CPU_MS: u64 = 5000;

/// The inner error is the request's fault, and the outer one is ours.
pub type Checked<T> = Result<Result<T, FieldErrors>, ApiError>;

/// This is stored, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub edition: Edition,
    pub language_id: u32,
    language: Json,
    pub source_code: Option<Base64>,
    pub stdin: Option<Base64>,
    pub expected_output: Option<Base64>,
    pub additional_files: Option<Base64>,
    pub compiler_options: Option<String>,
    pub command_line_arguments: Option<String>,
    pub callback_url: Option<String>,
    pub number_of_runs: u64,
    pub redirect_stderr_to_stdout: bool,
    pub cpu_time_limit: Seconds,
    pub wall_time_limit: Seconds,
    /// In KB. With none, the language may have more than the server's default.
    pub memory_limit: Option<u64>,
    pub max_file_size: u64,
    /// Set as it is queued.
    pub charge: Option<Charge>,
    // These are shown again, and change nothing.
    cpu_extra_time: Seconds,
    stack_limit: u64,
    max_processes_and_or_threads: u64,
    enable_per_process_and_thread_time_limit: bool,
    enable_per_process_and_thread_memory_limit: bool,
    enable_network: bool,
}

#[derive(Clone)]
pub struct Base64(pub Bytes);

/// Rails sends a decimal as a string.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Seconds(pub f64);

/// The default and the ceiling of each limit, in Judge0's units.
pub struct Bounds {
    pub cpu_time: [f64; 2],
    pub wall_time: [f64; 2],
    pub memory: [u64; 2],
    pub file_size: [u64; 2],
    pub tasks: u64,
}

impl Bounds {
    pub fn of(Policy { defaults, ceilings, tasks, .. }: Policy) -> Self {
        let pair = |default: u64, max: u64| [default.min(max), max];
        let time = |default| pair(default, ceilings.timeout_ms).map(|ms| ms as f64 / 1000.0);
        Self {
            cpu_time: time(DEFAULT_CPU_MS),
            wall_time: time(defaults.timeout_ms),
            memory: pair(defaults.memory_mb << 10, ceilings.memory_mb << 10),
            file_size: pair(defaults.output_bytes.div_ceil(1024), MAX_OUTPUT_KB),
            tasks,
        }
    }
}

impl Submission {
    /// The bytes of its texts and its zip.
    pub fn size(&self) -> usize {
        let parts = [&self.source_code, &self.stdin, &self.expected_output, &self.additional_files];
        parts.into_iter().flatten().map(|part| part.0.len()).sum()
    }

    pub fn read(
        attributes: Attributes,
        is_base64: bool,
        edition: Edition,
        engine: &Engine,
        callbacks: &Callbacks,
    ) -> Checked<Self> {
        let (mut form, bounds) = (Form { attributes, errors: FieldErrors::new() }, Bounds::of(engine.policy()));
        let id = form.text("language_id").map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        let language_id = id.as_ref().and_then(|id| id.trim_end_matches(".0").parse().ok()).unwrap_or_default();
        let language = edition.language(language_id);
        let missing = || format!("language with id {} doesn't exist", quoted(id.as_deref().unwrap_or_default()));
        let (known, errors) = match language.map(|language| (language, engine.language(&language.language))) {
            None if id.is_none() => (None, vec!["can't be blank".into()]),
            None => (None, vec![missing()]),
            Some((_, Err(cause))) => (None, vec![missing(), client_error_message(cause)?]),
            Some((language, Ok(info))) => (Some((language, info)), Vec::new()),
        };
        errors.into_iter().for_each(|fault| form.fault("language_id", fault));
        let is_project = language.is_some_and(|language| language.file.is_none());
        let name = known.as_ref().map(|(language, info)| language.name(info));

        let is_filled = |bytes: &Base64| !bytes.0.trim_ascii().is_empty();
        let mut seconds =
            |field, min, [default, max]: [f64; 2]| Seconds(form.number(field, min, max).unwrap_or(default));
        let submission = Self {
            edition,
            language_id,
            language: Json::of(&serde_json::json!({ "id": language_id, "name": name })),
            cpu_time_limit: seconds("cpu_time_limit", 0.0, bounds.cpu_time),
            wall_time_limit: seconds("wall_time_limit", 1f64.min(bounds.wall_time[1]), bounds.wall_time),
            cpu_extra_time: seconds("cpu_extra_time", 0.0, [0.0, f64::MAX]),
            source_code: form.bytes("source_code", is_base64).map(Base64).filter(is_filled),
            stdin: form.bytes("stdin", is_base64).map(Base64),
            expected_output: form.bytes("expected_output", is_base64).map(Base64),
            additional_files: form.bytes("additional_files", true).map(Base64).filter(is_filled),
            compiler_options: form.line("compiler_options"),
            command_line_arguments: form.line("command_line_arguments"),
            callback_url: form.text("callback_url").filter(|url| !url.trim().is_empty()),
            number_of_runs: form.whole("number_of_runs", 1, MAX_RUNS).unwrap_or(1),
            redirect_stderr_to_stdout: form.flag("redirect_stderr_to_stdout"),
            memory_limit: form.whole("memory_limit", 2048, bounds.memory[1]),
            max_file_size: form.whole("max_file_size", 0, bounds.file_size[1]).unwrap_or(bounds.file_size[0]),
            charge: None,
            stack_limit: form.whole("stack_limit", 0, STACK_KB).unwrap_or(STACK_KB),
            max_processes_and_or_threads: form
                .whole("max_processes_and_or_threads", 1, u32::MAX.into())
                .unwrap_or(bounds.tasks),
            enable_per_process_and_thread_time_limit: form.flag("enable_per_process_and_thread_time_limit"),
            enable_per_process_and_thread_memory_limit: form.flag("enable_per_process_and_thread_memory_limit"),
            enable_network: form.flag("enable_network"),
        };

        let is_interpreted = known.is_some_and(|(_, info)| !info.compiled);
        for (is_wrong, field, message) in [
            (!is_project && submission.source_code.is_none(), "source_code", "can't be blank"),
            (is_project && submission.source_code.is_some(), "source_code", "must be blank"),
            (is_project && submission.additional_files.is_none(), "additional_files", "can't be blank"),
            (
                is_interpreted && submission.compiler_options.is_some(),
                "compiler_options",
                "setting compiler options is only allowed for compiled languages",
            ),
            (submission.enable_network, "enable_network", "enabling network is not allowed"),
        ] {
            if is_wrong && !form.errors.contains_key(field) {
                form.fault(field, message);
            }
        }
        if let Some(Err(fault)) = submission.callback_url.as_ref().map(|url| callbacks.allowed(url)) {
            form.fault("callback_url", fault);
        }
        Ok(if form.errors.is_empty() { Ok(submission) } else { Err(form.errors) })
    }
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        BASE64_STANDARD.encode(&self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map(|bytes| Self(bytes.into()))
            .map_err(Error::custom)
    }
}

impl From<Seconds> for String {
    fn from(Seconds(seconds): Seconds) -> Self {
        format!("{seconds:?}")
    }
}

impl TryFrom<String> for Seconds {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

#[test]
fn a_submission_stored_in_format_1_can_be_read() {
    let stored = r#"{"edition":"extra","language_id":10,"language":{"id":10,"name":"Python (3.11.2)"},
        "source_code":"cHJpbnQoMSk=","stdin":null,"expected_output":null,"additional_files":null,"compiler_options":null,
        "command_line_arguments":"a","callback_url":null,"number_of_runs":1,"redirect_stderr_to_stdout":false,
        "cpu_time_limit":"0.5","wall_time_limit":"10.0","memory_limit":null,"max_file_size":1024,"cpu_extra_time":"0.0",
        "stack_limit":262144,"max_processes_and_or_threads":256,"enable_per_process_and_thread_time_limit":false,
        "enable_per_process_and_thread_memory_limit":false,"enable_network":false}"#;
    let submission: Submission = serde_json::from_str(stored).unwrap();
    assert_eq!((&submission.source_code.unwrap().0[..], submission.cpu_time_limit.0), (&b"print(1)"[..], 0.5));
    let charged = stored.replacen('{', r#"{"charge":{"credit":{"route":"/submissions","units":100000}},"#, 1);
    let submission: Submission = serde_json::from_str(&charged).unwrap();
    assert!(matches!(submission.charge, Some(Charge::Credit { units: 100_000, .. })));
}
