//! What each job route says of itself. The schemas come from the types that serve the calls.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::answers::{Outcome, ProjectReport, TestReport, Verification};
use super::requests::{CheckRequest, ExecuteRequest, MultiRequest, Options, ProjectRequest, VerifyRequest};
use super::suite::TestRequest;
use crate::http::Envelope;
use crate::route::Route;
use crate::schema::{Description, Shape};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct WithOptions<T> {
    #[serde(flatten)]
    own: T,
    #[serde(flatten)]
    options: Options,
}

pub fn describe(route: Route) -> Description {
    let add = "def add(a, b):\n    return a + b";
    let (summary, mut request, answer) = match route {
        Route::Execute => (
            "Run a program in a sandbox, and get its output and exit code.",
            Shape::request::<WithOptions<ExecuteRequest>>(json!({ "language": "python", "code": "print(6 * 7)" })),
            Shape::answer::<Outcome>(outcome("42\n", json!({}))),
        ),
        Route::Multi => {
            let files = json!([
                { "name": "main.py", "content": "from util import add\nprint(add(40, 2))" },
                { "name": "util.py", "content": add },
            ]);
            let mut request =
                Shape::request::<WithOptions<MultiRequest>>(json!({ "language": "python", "files": files }));
            request.schema["required"] = json!(["language", "files"]);
            let answer = json!({ "success": true, "data": outcome("42\n", json!({})) });
            ("Run a program of several files in a sandbox.", request, Shape::answer::<Envelope<Outcome>>(answer))
        }
        Route::Verify => (
            "Run tests against code in a sandbox, and get a pass or fail with the reason.",
            Shape::request::<WithOptions<VerifyRequest>>(
                json!({ "language": "python", "code": add, "tests": "from code import add\nassert add(1, 2) == 3" }),
            ),
            Shape::answer::<Verification>(outcome(
                "",
                json!({ "verdict": "pass", "reason": "All tests passed.", "evidence": "harness", "tests": [] }),
            )),
        ),
        Route::Test => (
            "Check a function or a program against cases of input and expected output, which the code never sees. One \
             price covers the build and a run for each case.",
            Shape::request::<WithOptions<TestRequest>>(
                json!({ "language": "python", "code": add, "tests": [{ "input": [1, 2], "expected": 3 }] }),
            ),
            Shape::answer::<Envelope<TestReport>>(json!({ "success": true, "data": {
                "verdict": "pass", "total": 1, "passed": 1, "failed": 0, "language": "python", "version": "3.11.2",
                "mode": "function", "function": "add",
                "results": [{
                    "index": 0, "name": null, "passed": true, "status": "ok", "input": [1, 2], "args": [1, 2],
                    "expected": 3, "actual": 3, "stdout": "", "stderr": "", "message": null, "truncated": false,
                    "durationMs": 2, "cpuMs": 1, "memoryKb": 900,
                }],
            }})),
        ),
        Route::Check => (
            "Compile or parse code without running it, and get its errors.",
            Shape::request::<WithOptions<CheckRequest>>(json!({ "language": "python", "code": add })),
            Shape::answer::<Envelope<Outcome>>(json!({ "success": true, "data": outcome("", json!({})) })),
        ),
        Route::Project => (
            "Run a project's own tests (pytest, cargo, go, npm, JUnit, CMake), and get a result for each.",
            Shape::request::<ProjectRequest>(json!({ "files": [
                { "name": "util.py", "content": add },
                { "name": "test_util.py", "content": "from util import add\ndef test_add(): assert add(1, 2) == 3" },
            ]})),
            Shape::answer::<Envelope<ProjectReport>>(json!({ "success": true, "data": outcome("1 passed\n", json!({
                "verdict": "pass", "reason": "All tests passed.", "evidence": "harness",
                "total": 1, "passed": 1, "failed": 0, "skipped": 0,
                "tests": [{ "name": "test_util.test_add", "status": "pass", "message": null, "durationMs": 1 }],
            }))})),
        ),
    };
    if route == Route::Project {
        // It needs one of two fields, and models' APIs refuse a schema that starts with a choice.
        request.schema["minProperties"] = 1.into();
    }
    Description { name: route.name(), path: route.path(), summary, request, answer }
}

/// An example of a clean run, after the fields in `first`.
pub(super) fn outcome(stdout: &str, mut first: Value) -> Value {
    let outcome = json!({
        "stdout": stdout, "stderr": "", "exitCode": 0, "language": "python", "version": "3.11.2", "status": "ok",
        "signal": null, "limit": null, "message": null, "truncated": false, "durationMs": 2, "cpuMs": 1, "memoryKb": 900,
        "artifacts": [],
    });
    for (name, value) in outcome.as_object().into_iter().flatten() {
        first[name] = value.clone();
    }
    first
}
