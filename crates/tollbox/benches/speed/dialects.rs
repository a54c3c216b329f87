//! The same job through each dialect, against `/api/code/execute`.

use serde_json::{Value, json};

use crate::contenders::Bench;
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, CALLERS, Contender};

/// A dialect's name, its path, its request for some code, and where its answer has the output.
type Dialect = (&'static str, &'static str, fn(String) -> Value, &'static str);

const NATIVE: Dialect = ("", "/api/code/execute", |code| json!({ "language": "python", "code": code }), "/stdout");
const DIALECTS: [Dialect; 3] = [
    (
        "Piston",
        "/api/v2/execute",
        |code| json!({ "language": "python", "version": "*", "files": [{ "content": code }] }),
        "/run/stdout",
    ),
    ("Judge0, waiting", "/submissions?wait=true", |code| json!({ "language_id": 71, "source_code": code }), "/stdout"),
    (
        "SandboxFusion",
        "/run_code",
        |code| json!({ "language": "python", "code": code, "memory_limit_MB": 1024 }),
        "/run_result/stdout",
    ),
];

pub fn against_native(bench: &Bench) {
    let call = |(_, path, request, output): Dialect, number: usize| {
        assert_eq!(bench.post(path, request(format!("print(1)  # {number}"))).pointer(output).unwrap(), "1\n");
    };
    for dialect @ (name, ..) in DIALECTS {
        let contenders: [Contender; 2] = [&|number| call(dialect, number), &|number| call(NATIVE, number)];
        measure::latency(200, &contenders).report(
            &format!("{name}: median, against the native route"),
            "ms",
            AtMost(1.1),
        );
        let rates = measure::throughput(bench.options.seconds, CALLERS, &contenders);
        rates.report(&format!("{name}: four callers, against the native route"), "/s", AtLeast(0.9));
    }
}
