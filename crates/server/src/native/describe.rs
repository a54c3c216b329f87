//! What each route says of itself. The schemas come from the types that serve the calls.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use tollbox_engine::{Outcome, TestReport, Verification};
use tollbox_pay::Usdc;

use super::requests::{CheckRequest, ExecuteRequest, MultiRequest, Options, TestRequest, VerifyRequest};
use super::{Envelope, Route, batch};

/// A route that takes JSON by POST.
pub(crate) struct Description {
    pub name: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub request: Shape,
    pub answer: Shape,
}

pub(crate) struct Shape {
    pub schema: Value,
    pub example: Value,
}

impl Shape {
    pub fn request<T: JsonSchema>(example: Value) -> Self {
        Self::of::<T>(SchemaSettings::draft2020_12().for_deserialize(), example)
    }

    pub fn answer<T: JsonSchema>(example: Value) -> Self {
        Self::of::<T>(SchemaSettings::draft2020_12().for_serialize(), example)
    }

    /// The schema has no references, so it can be set inside another document.
    fn of<T: JsonSchema>(mut settings: SchemaSettings, example: Value) -> Self {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        for name in ["title", "description"] {
            schema.remove(name);
        }
        Self { schema: schema.to_value(), example }
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct WithOptions<T> {
    #[serde(flatten)]
    own: T,
    #[serde(flatten)]
    options: Options,
}

impl Route {
    /// Its name in settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Execute => "execute",
            Self::Multi => "multi",
            Self::Verify => "verify",
            Self::Test => "test",
            Self::Check => "check",
        }
    }

    /// The route of this name, in any case, or else the names that there are.
    pub fn named(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|route| route.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Self::ALL.map(Self::name).join(", "))
    }

    pub(crate) fn default_price(self) -> Usdc {
        Usdc::from_cents(match self {
            Self::Execute => 10,
            Self::Multi | Self::Test => 15,
            Self::Verify => 3,
            Self::Check => 1,
        })
    }

    pub(crate) fn describe(self) -> Description {
        let add = "def add(a, b):\n    return a + b";
        let (summary, request, answer) = match self {
            Self::Execute => (
                "Run a program in a sandbox, and get its output and exit code.",
                Shape::request::<WithOptions<ExecuteRequest>>(json!({ "language": "python", "code": "print(6 * 7)" })),
                Shape::answer::<Outcome>(outcome("42\n", json!({}))),
            ),
            Self::Multi => {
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
            Self::Verify => (
                "Run tests against code in a sandbox, and get a pass or fail with the reason.",
                Shape::request::<WithOptions<VerifyRequest>>(
                    json!({ "language": "python", "code": add, "tests": "from code import add\nassert add(1, 2) == 3" }),
                ),
                Shape::answer::<Verification>(outcome(
                    "",
                    json!({ "verdict": "pass", "reason": "All tests passed.", "tests": [] }),
                )),
            ),
            Self::Test => (
                "Check a function or a program against cases of input and expected output, which the code never sees.",
                Shape::request::<WithOptions<TestRequest>>(
                    json!({ "language": "python", "code": add, "tests": [{ "input": [1, 2], "expected": 3 }] }),
                ),
                Shape::answer::<Envelope<TestReport>>(json!({ "success": true, "data": {
                    "verdict": "pass", "total": 1, "passed": 1, "failed": 0, "language": "python", "version": "3.11.2",
                    "mode": "function", "function": "add",
                    "results": [{
                        "index": 0, "name": null, "passed": true, "status": "ok", "input": [1, 2], "args": [1, 2],
                        "expected": 3, "actual": 3, "stdout": "", "stderr": "", "message": null, "truncated": false,
                        "durationMs": 2,
                    }],
                }})),
            ),
            Self::Check => (
                "Compile or parse code without running it, and get its errors.",
                Shape::request::<WithOptions<CheckRequest>>(json!({ "language": "python", "code": add })),
                Shape::answer::<Envelope<Outcome>>(json!({ "success": true, "data": outcome("", json!({})) })),
            ),
        };
        Description { name: self.name(), path: self.path(), summary, request, answer }
    }
}

/// It names the other routes' shapes and does not repeat them, so that it fits in a challenge's header.
pub(crate) fn describe_batch() -> Description {
    let job = json!({
        "type": "object",
        "properties": { "type": { "enum": Route::ALL.map(Route::name) }, "language": { "type": "string" } },
        "required": ["type", "language"],
    });
    let about = "Each is the body of the route that its `type` names: execute, multi, verify, test or check.";
    let jobs =
        json!({ "description": about, "type": "array", "items": job, "minItems": 1, "maxItems": batch::MOST_JOBS });
    let request = Shape {
        schema: json!({ "type": "object", "properties": { "jobs": jobs }, "required": ["jobs"] }),
        example: json!({ "jobs": [{ "type": "execute", "language": "python", "code": "print(6 * 7)" }] }),
    };
    let answer = json!({ "success": true, "data": { "results": [outcome("42\n", json!({}))] } });
    Description {
        name: "batch",
        path: batch::PATH,
        summary: "Run many jobs in one call, for the sum of their prices.",
        request,
        answer: Shape::answer::<Envelope<Results>>(answer),
    }
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Results {
    /// In the order of `jobs`, each as its own route would answer.
    results: Vec<serde_json::Map<String, Value>>,
}

/// An example of a clean run, after the fields in `first`.
fn outcome(stdout: &str, mut first: Value) -> Value {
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
