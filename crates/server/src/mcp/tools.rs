//! The tools, as a model is told of them. Their schemas are those of the routes.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use tollbox_engine::LanguageInfo;
use tollbox_pay::Usdc;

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
            Print what you want to see: it is a script, not a notebook, and nothing is kept between calls. \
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
            To call a function, give `tests` like [{\"args\": [1, 2], \"expected\": 3}], and `function` if the code \
            has several. To feed a program, give [{\"stdin\": \"1 2\\n\", \"expected\": \"3\"}]. \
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

impl JobTool {
    pub(super) fn describe(&self, price: Option<Usdc>) -> Tool {
        let Description { request, answer, .. } = native::describe(self.route);
        let mut output = answer.schema.pointer("/properties/data").unwrap_or(&answer.schema).clone();
        if let Some(artifact) = output.pointer_mut("/properties/artifacts/items") {
            artifact["required"] = json!(["name", "mediaType"]);
            artifact["description"] = "A file that is not text has no `content` here: it is attached.".into();
        }
        // Clients check an x402 challenge against the output schema too.
        let required = output.as_object_mut().and_then(|keywords| keywords.remove("required"));
        output["anyOf"] = json!([{ "required": required }, { "required": ["x402Version", "accepts"] }]);
        let cost = price.map(|price| format!(" Each call costs ${price}.")).unwrap_or_default();
        let hints = ToolAnnotations::new().read_only(price.is_none()).destructive(false);
        tool(self.name, self.title, format!("{}{cost}", self.description), [request.schema, output], hints)
    }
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
    Tool::new(name, about, plain(input, true))
        .with_title(title)
        .with_raw_output_schema(Arc::new(plain(output, false)))
        .with_annotations(hints.open_world(false))
}

/// Keeps to the part of JSON Schema that every model's API and validator takes. An input has no need of null.
fn plain(schema: Value, is_input: bool) -> JsonObject {
    let Value::Object(mut keywords) = schema else { return JsonObject::new() };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "format" | "default" | "minProperties"));
    if is_input {
        for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
            if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
                choices.retain(|choice| *choice != null);
            }
        }
        let only = |keyword| keywords.get(keyword)?.as_array().filter(|choices| choices.len() == 1)?.first().cloned();
        let (only_type, only_choice) = (only("type"), only("anyOf"));
        keywords.extend(only_type.map(|name| ("type".into(), name)));
        if let Some(Value::Object(mut choice)) = only_choice {
            keywords.remove("anyOf");
            choice.extend(keywords);
            return plain(choice.into(), is_input);
        }
    }
    let simplify = |inner: &mut Value| *inner = plain(inner.take(), is_input).into();
    for (keyword, value) in &mut keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(simplify),
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => simplify(inner),
            _ => {}
        }
    }
    keywords
}
