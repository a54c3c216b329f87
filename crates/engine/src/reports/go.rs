//! The events of `go test -json`.

use std::collections::HashMap;

use super::report::{Entry, MAX_MESSAGE_BYTES, Sink, Unfinished, brief, test};
use crate::answer::TestStatus;
use crate::json::Json;

/// Parallel tests that have started and not ended.
const MAX_RUNNING: usize = 100_000;

pub fn read(text: &str, sink: Sink) -> Result<(), Unfinished> {
    // By package and test, each with its output so far. A package's own key has an empty test.
    let mut running = HashMap::<(String, String), String>::new();
    let mut any_ended = false;
    for event in text.lines().filter(|line| line.starts_with('{')).flat_map(Json::parse) {
        let field = |name| event.node().get(name).and_then(|value| value.as_str()).unwrap_or_default();
        let (key, output) = ((field("Package").into_owned(), field("Test").into_owned()), field("Output"));
        let result = match &*field("Action") {
            "pass" => TestStatus::Pass,
            "fail" => TestStatus::Fail,
            "skip" => TestStatus::Skip,
            "start" | "run" if running.len() == MAX_RUNNING => return Err(Unfinished("too many tests ran at once")),
            // A benchmark has no event for its end.
            "run" if key.1.starts_with("Benchmark") => continue,
            "start" | "run" => {
                running.insert(key, String::new());
                continue;
            }
            _ => {
                let is_framing = ["=== ", "--- "].iter().any(|start| output.trim_start().starts_with(start));
                match running.get_mut(&key) {
                    Some(kept) if key.1.is_empty() && output.ends_with("PASS\n") => *kept = "PASS".into(),
                    // The go command says `ok` after any exit with 0. The test program says `PASS` only at its end.
                    Some(kept) if key.1.is_empty() && output.contains("ok  \t") && kept != "PASS" => {
                        return Err(Unfinished("a package's test program ended early"));
                    }
                    Some(kept) if !key.1.is_empty() && !is_framing && kept.len() < MAX_MESSAGE_BYTES => {
                        *kept += brief(&output)
                    }
                    _ => {}
                }
                continue;
            }
        };
        let (output, (package, name)) = (running.remove(&key).unwrap_or_default(), key);
        any_ended |= name.is_empty();
        match result {
            _ if !name.is_empty() => {
                let seconds = event.node().get("Elapsed").and_then(|it| it.text().parse::<f64>().ok());
                sink(test(&format!("{package}.{name}"), result, &output, seconds.map(|it| it * 1000.0)));
            }
            TestStatus::Fail => sink(Entry::Failure(format!("The package {} failed.", brief(&package)))),
            TestStatus::Pass | TestStatus::Skip => {}
        }
    }
    if running.is_empty() && any_ended { Ok(()) } else { Err(Unfinished("a test started and never ended")) }
}
