//! The tools, as a model is told of them. Their schemas are those of the routes.

use std::sync::Arc;

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};
use tollbox_engine::LanguageInfo;
use tollbox_pay::Usdc;

use super::overview::Overview;
use super::schemas;
use crate::native;
use crate::route::Route;
use crate::schema::{Description, Shape};

pub(super) const LIST_LANGUAGES: &str = "list_languages";
/// What a model needs to know of each language. An `example` comes only when it names one.
pub(super) const LANGUAGE_FIELDS: [&str; 6] = ["name", "aliases", "versions", "modes", "verify", "packages"];

/// A tool that runs a job.
pub struct JobTool {
    pub route: Route,
    pub(super) name: &'static str,
    /// Its name in x402 and in the ledger.
    pub(super) resource: &'static str,
    title: &'static str,
    description: &'static str,
}

pub(super) const JOB_TOOLS: [JobTool; 4] = [
    JobTool {
        route: Route::Execute,
        name: "run_code",
        resource: "mcp://tool/run_code",
        title: "Run code",
        description: "Run a whole program in a fresh Linux sandbox, and get its stdout, stderr and exit code. \
            Print what you want to see: it is a script, not a notebook, and nothing is kept between calls (run_cell keeps it). \
            There is no network, so nothing can be installed; list_languages names the languages and their libraries. \
            Put modules and data in `files`. A matplotlib `plt.show()` comes back as an image, and other files that \
            the program writes come back if a glob in `artifacts` names them. \
            A crash, a compile error or a timeout is a normal result: read `status` and `message`.",
    },
    JobTool {
        route: Route::Verify,
        name: "verify_code",
        resource: "mcp://tool/verify_code",
        title: "Verify code with tests",
        description: "Run test code against code in a fresh Linux sandbox, and get `verdict` (pass or fail) with a \
            `reason` that names the first failed assertion and its line. The tests can use the code's top-level \
            names directly, or import it as `code` (`from code import add`, `require('./code')`). Write plain \
            assertions, `test*` functions or the language's usual framework: pytest, unittest, node:test, JUnit, \
            go test, #[test]. A pass means that the tests ran to their end and none failed. \
            It takes the languages whose `verify` is true in list_languages.",
    },
    JobTool {
        route: Route::Test,
        name: "test_code",
        resource: "mcp://tool/test_code",
        title: "Test code against cases",
        description: "Check code against cases of input and expected result, with no test code to write. \
            To call a function, give `tests` like [{\"argsJson\": \"[1, 2]\", \"expectedJson\": \"3\"}], and \
            `function` if the code has several. To feed a program, give [{\"stdin\": \"1 2\\n\", \"output\": \"3\"}]. \
            Each case runs in a fresh sandbox that never sees the expected value. You get `verdict` (pass or fail), \
            and for each case the `actual` value and a `message` with the first difference. \
            Every language can be fed; `modes` in list_languages says which can be called.",
    },
    JobTool {
        route: Route::Project,
        name: "test_project",
        resource: "mcp://tool/test_project",
        title: "Test a project",
        description: "Run a project's own tests in a fresh Linux sandbox, and get `verdict` (pass or fail) and a \
            result for each test. Send all of its `files`, and perhaps a `patch` to apply to them. Its layout picks \
            the runner (pytest, cargo, go, npm, JUnit for Maven and Gradle, CMake), or give a shell `command`. \
            There is no network: dependencies come from the `environment`, and one that is missing is named.",
    },
];

/// The tools that are sold, as catalogues list them.
pub(super) fn descriptions() -> impl Iterator<Item = Description> {
    JOB_TOOLS.iter().map(|tool| {
        let mut description = tool.route_description();
        description.request.schema = schemas::input(description.request.schema).into();
        Description { name: tool.name, path: tool.resource, ..description }
    })
}

impl JobTool {
    pub(super) fn request_schema(&self) -> Value {
        self.route_description().request.schema
    }

    /// Its route's description, with the answer out of its envelope and the fields that a model should use.
    fn route_description(&self) -> Description {
        let mut description = native::describe(self.route);
        let Shape { schema, example } = &mut description.answer;
        if let Some(data) = schema.pointer_mut("/properties/data") {
            (*schema, *example) = (data.take(), example["data"].take());
        }
        if self.route == Route::Test {
            simplify_cases(&mut description.request);
        }
        description
    }

    pub(super) fn describe(&self, price: Option<Usdc>, overview: &Overview) -> Tool {
        let Description { request, answer, .. } = self.route_description();
        let mut output = answer.schema;
        if let Some(artifact) = output.pointer_mut("/properties/artifacts/items") {
            artifact["required"] = json!(["name", "mediaType"]);
            artifact["description"] = "A file that is not text has no `content` here: it is attached.".into();
        }
        // Clients check an x402 challenge against the output schema too.
        let required = output.as_object_mut().and_then(|keywords| keywords.remove("required"));
        output["anyOf"] = json!([{ "required": required }, { "required": ["x402Version", "accepts"] }]);
        let cost = price.map(|price| format!("Each call costs ${price}."));
        let (limits, libraries) = match self.route {
            Route::Project => (overview.limits("ceiling"), None),
            Route::Execute => (overview.limits("default"), overview.libraries()),
            _ => (overview.limits("default"), Some("It has the libraries that run_code has.".into())),
        };
        let about = Vec::from_iter([Some(self.description.into()), cost, limits, libraries].into_iter().flatten());
        let hints = ToolAnnotations::new().read_only(price.is_none()).destructive(false);
        tool(self.name, self.title, about.join(" "), [request.schema, output], hints)
    }
}

/// Shows one way to write each kind of case, and `args` only as a function's. The route still takes the rest.
fn simplify_cases(Shape { schema, example }: &mut Shape) {
    if let Value::Object(fields) = &mut schema["properties"] {
        let for_graders =
            ["interactor", "groups", "timeMultipliers", "validatorFlags", "detail", "problem", "entrypoint"];
        fields.retain(|name, _| name != "args" && !for_graders.contains(&&**name));
    }
    schema["required"] = json!(["code", "tests", "language"]);
    let case = json!({
        "name": { "type": "string" },
        "args": { "description": "The list of the function's arguments." },
        "expected": { "description": "What the function returns." },
        "throws": { "type": ["string", "boolean"], "description": "The type of error that is expected, or true for any." },
        "stdin": { "type": "string", "description": "The program's standard input." },
        "output": { "type": "string", "description": "What the program prints." },
    });
    schema["properties"]["tests"] =
        json!({ "type": "array", "description": "The cases.", "items": { "type": "object", "properties": case } });
    example["tests"] = json!([{ "argsJson": "[1, 2]", "expectedJson": "3" }]);
}

pub(super) fn list_languages() -> Tool {
    let description = "List the languages that can be run, with their versions (the first is the default) and the \
        libraries that code can import. Name a `language` to get only that one, with an example program. It is free.";
    let input = json!({ "type": "object", "properties": {
        "language": { "type": "string", "description": "A name or an alias." },
    }});
    let mut info = Shape::answer::<LanguageInfo>(Value::Null).schema;
    if let Some(fields) = info["properties"].as_object_mut() {
        fields.retain(|name, _| name == "example" || LANGUAGE_FIELDS.contains(&name.as_str()));
    }
    info["required"] = json!(LANGUAGE_FIELDS);
    let languages = json!({ "languages": { "type": "array", "items": info } });
    let output = json!({ "type": "object", "properties": languages, "required": ["languages"] });
    tool(LIST_LANGUAGES, "List languages", description.into(), [input, output], ToolAnnotations::new().read_only(true))
}

fn tool(name: &'static str, title: &str, about: String, [input, output]: [Value; 2], hints: ToolAnnotations) -> Tool {
    Tool::new(name, about, schemas::input(input))
        .with_title(title)
        .with_raw_output_schema(Arc::new(schemas::output(output)))
        .with_annotations(hints.open_world(false))
}
