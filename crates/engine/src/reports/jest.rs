//! The file that `jest --json` writes.

use super::report::{Sink, Unfinished, test};
use crate::answer::TestStatus;
use crate::json::{Json, Node};

const CUT: Unfinished = Unfinished("Jest's report is cut short");

pub fn read(text: &str, sink: Sink) -> Result<(), Unfinished> {
    let report = Json::parse(text).map_err(|_| CUT)?;
    for file in report.node().get("testResults").ok_or(CUT)?.items() {
        let mut any_failed = false;
        for case in file.get("assertionResults").ok_or(CUT)?.items() {
            let result = match &*string(case.get("status")) {
                "passed" => TestStatus::Pass,
                "failed" => TestStatus::Fail,
                _ => TestStatus::Skip,
            };
            any_failed |= result == TestStatus::Fail;
            let message = string(case.get("failureMessages").and_then(|messages| messages.items().next()));
            let message = message.split("\n    at ").next().unwrap_or_default();
            sink(test(
                &string(case.get("fullName")),
                result,
                message,
                case.get("duration").and_then(|it| it.text().parse().ok()),
            ));
        }
        // A file that cannot be loaded has no tests of its own.
        if string(file.get("status")) == "failed" && !any_failed {
            let name = string(file.get("name"));
            sink(test(name.trim_start_matches("/box/"), TestStatus::Fail, &string(file.get("message")), None));
        }
    }
    Ok(())
}

fn string(node: Option<Node>) -> String {
    node.and_then(Node::as_str).unwrap_or_default().into()
}
