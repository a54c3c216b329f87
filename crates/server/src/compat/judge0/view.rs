//! Shows a stored submission with the `fields` and the encoding that were asked for.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value};
use tollbox_pay::clock::Millis;

use super::verdict::{IN_QUEUE, PROCESSING, Verdict, status};
use super::{Query, now};
use crate::ApiError;
use crate::compat::quoted;
use crate::native::from_base64;
use crate::submissions::Record;

const USUAL: [&str; 8] = ["stdout", "time", "memory", "stderr", "token", "compile_output", "message", "status"];
const OF_RESULT: [&str; 6] = ["status_id", "exit_code", "exit_signal", "wall_time", "created_at", "finished_at"];
/// With those, exactly the fields of 1.13.1: its SDK raises on any other.
const OF_REQUEST: [&str; 21] = [
    "source_code",
    "language_id",
    "language",
    "stdin",
    "expected_output",
    "additional_files",
    "compiler_options",
    "command_line_arguments",
    "callback_url",
    "number_of_runs",
    "redirect_stderr_to_stdout",
    "cpu_time_limit",
    "cpu_extra_time",
    "wall_time_limit",
    "memory_limit",
    "stack_limit",
    "max_file_size",
    "max_processes_and_or_threads",
    "enable_per_process_and_thread_time_limit",
    "enable_per_process_and_thread_memory_limit",
    "enable_network",
];
const ENCODED: [&str; 7] = ["source_code", "stdin", "expected_output", "stdout", "stderr", "compile_output", "message"];

pub const NOT_TEXT: &str = "cannot be converted to UTF-8, use base64_encoded=true query parameter";

pub struct View {
    fields: Vec<&'static str>,
    pub is_base64: bool,
}

impl View {
    pub fn for_callbacks() -> Self {
        Self { fields: USUAL.into(), is_base64: true }
    }

    pub fn asked_by(query: &Query) -> Result<Self, ApiError> {
        let all = || USUAL.into_iter().chain(OF_RESULT).chain(OF_REQUEST);
        let asked: Vec<_> = query.list("fields").collect();
        let unknown = asked.iter().filter(|&&name| name != "*" && all().all(|known| known != name));
        let unknown: Vec<_> = unknown.copied().collect();
        if !unknown.is_empty() {
            return Err(ApiError::invalid(format!("invalid fields: [{}]", quoted(&unknown.join(", ")))));
        }
        let chosen = all().filter(|field| asked.contains(field) || asked.contains(&"*"));
        let fields = if asked.is_empty() { USUAL.into() } else { chosen.collect() };
        Ok(Self { fields, is_base64: query.is_on("base64_encoded") })
    }

    /// `None` if a field is not text, and base64 was not asked for.
    pub fn show(&self, record: &Record) -> Result<Option<Map<String, Value>>, ApiError> {
        let waiting = || Verdict::unfinished(if record.lease_until > now() { PROCESSING } else { IN_QUEUE });
        let known = match &record.finish {
            Some(finish) => serde_json::from_slice(&finish.result),
            None => serde_json::to_value(waiting()).and_then(serde_json::from_value),
        };
        let mut known: Map<String, Value> = known.map_err(ApiError::internal)?;
        if self.fields.iter().any(|field| OF_REQUEST.contains(field)) {
            known.extend(serde_json::from_slice::<Map<_, _>>(&record.request).map_err(ApiError::internal)?);
        }
        let status_id = known.get("status_id").and_then(Value::as_u64).unwrap_or_default();
        let value_of = |&field: &&str| {
            let value = match (field, known.get_mut(field).map(Value::take)) {
                ("token", _) => record.token.as_str().into(),
                ("status", _) => status(status_id as usize),
                ("created_at", _) => timestamp(record.created_at).into(),
                ("finished_at", _) => record.finish.as_ref().map(|finish| timestamp(finish.at)).into(),
                (_, Some(Value::String(text))) if !self.is_base64 && ENCODED.contains(&field) => {
                    String::from_utf8(from_base64(text).ok()?).ok()?.into()
                }
                (_, value) => value.into(),
            };
            Some((field.to_owned(), value))
        };
        Ok(self.fields.iter().map(value_of).collect())
    }
}

fn timestamp(at: Millis) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(at as u64)).to_string()
}
