//! Counts a benchmark's results by language and by kind of failure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tollbox_languages::Catalogue;

use crate::commands::batch::Record;
use crate::commands::table;

const KINDS: [&str; 8] = ["passed", "wrong", "compile_error", "missing_import", "crash", "timeout", "limit", "refused"];

/// By language, the count of each of [`KINDS`].
#[derive(Default, Serialize)]
pub struct Breakdown(BTreeMap<String, BTreeMap<&'static str, u64>>);

/// The parts of an answer, or of one of its cases, that tell how it failed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    data: Option<Box<Answer>>,
    results: Vec<Answer>,
    status: String,
    signal: Option<String>,
    reason: String,
    stderr: String,
}

impl Breakdown {
    pub fn add(&mut self, record: &Record, catalogue: &Catalogue) {
        let language = record.language.as_deref().unwrap_or("unknown");
        let kind = match (record.passed, &record.result) {
            (Some(true), _) => "passed",
            (Some(false), Some(answer)) => {
                kind_of_failure(&serde_json::from_str(answer.get()).unwrap_or_default(), language, catalogue)
            }
            _ => "refused",
        };
        *self
            .0
            .entry(language.into())
            .or_insert_with(|| KINDS.map(|kind| (kind, 0)).into())
            .entry(kind)
            .or_default() += 1;
    }

    pub fn print(&self) {
        fn cells(first: &str, cell: impl Fn(&str) -> String) -> [String; 1 + KINDS.len()] {
            std::array::from_fn(|column| if column == 0 { first.into() } else { cell(KINDS[column - 1]) })
        }
        let headings = cells("LANGUAGE", |kind| kind.to_uppercase().replace('_', " "));
        let rows = self.0.iter().map(|(language, counts)| cells(language, |kind| counts[kind].to_string()));
        table::print(headings.each_ref().map(String::as_str), rows);
    }
}

fn kind_of_failure(answer: &Answer, language: &str, catalogue: &Catalogue) -> &'static str {
    let case = answer.data.as_ref().and_then(|report| report.results.iter().find(|case| case.status != "ok"));
    let Answer { status, signal, reason, stderr, .. } = case.unwrap_or(answer);
    let lacks_library = catalogue.find(language).and_then(|language| language.missing_library(stderr)).is_some();
    // A language with no build reports these as it runs.
    let is_unparsed = ["SyntaxError", "IndentationError", "TabError"].iter().any(|name| reason.contains(name));
    match &**status {
        _ if lacks_library => "missing_import",
        "timeout" => "timeout",
        "memory_limit" | "output_limit" => "limit",
        _ if status == "compile_error" || is_unparsed => "compile_error",
        // A failed assertion aborts.
        "runtime_error" if case.is_some() || signal.as_ref().is_some_and(|name| name != "SIGABRT") => "crash",
        _ => "wrong",
    }
}
