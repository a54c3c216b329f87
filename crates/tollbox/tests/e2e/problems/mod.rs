//! Contests and courses: judges, scores, stored problems and the commands for them.

mod commands;
mod judges;
mod scores;
mod stored;

use serde_json::{Value, json};

use crate::support::{shared, with};

/// The report on a Python submission.
fn judge(code: &str, fields: Value) -> Value {
    let answer = shared().post("/api/test", &with(json!({ "language": "python", "code": code }), fields));
    answer.get("data").unwrap_or(&answer).clone()
}

fn program(protocol: &str, code: &str) -> Value {
    json!({ "language": "python", "protocol": protocol, "code": format!("import os, sys, time\n{code}") })
}

fn statuses(report: &Value) -> Vec<&str> {
    let results = report["results"].as_array().unwrap_or_else(|| panic!("{report}"));
    results.iter().map(|result| result["status"].as_str().unwrap()).collect()
}
