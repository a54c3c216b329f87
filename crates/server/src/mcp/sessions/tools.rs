//! The session tools, as a model is told of them.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};
use tollbox_pay::Usdc;

use super::copying::CopyRequest;
use super::current::StdioSession;
use super::files::{ReadRequest, WriteRequest};
use crate::mcp::schemas;
use crate::native::sessions::{ExecRequest, RunRequest, describe_extending, describe_opening};
use crate::schema::{Description, Shape};

/// The names in x402 and in the ledger.
pub const START_RESOURCE: &str = "mcp://tool/start_session";
pub const EXTEND_RESOURCE: &str = "mcp://tool/extend_session";

#[derive(Clone, Copy, PartialEq)]
pub enum SessionTool {
    Start,
    RunCell,
    RunCommand,
    ReadFile,
    WriteFile,
    Extend,
    End,
    CopyIn,
    CopyOut,
}

/// The tools that are sold, as catalogues list them.
pub fn descriptions() -> impl Iterator<Item = Description> {
    let mut extending = describe_extending();
    extending.request.example["session"] = extending.answer.example["data"]["id"].clone();
    let sold =
        [(SessionTool::Start, START_RESOURCE, describe_opening()), (SessionTool::Extend, EXTEND_RESOURCE, extending)];
    sold.into_iter().map(|(tool, path, Description { summary, request, mut answer, .. })| Description {
        name: tool.name(),
        path,
        summary,
        request: Shape { schema: schemas::input(tool.shown_schema(None)).into(), ..request },
        answer: Shape { schema: answer.schema["properties"]["data"].take(), example: answer.example["data"].take() },
    })
}

impl SessionTool {
    pub fn offered(stdio: Option<&StdioSession>) -> impl Iterator<Item = Self> {
        let copies = stdio.and_then(|stdio| stdio.workspace.as_ref()).map(|_| [Self::CopyIn, Self::CopyOut]);
        [Self::Start, Self::RunCell, Self::RunCommand, Self::ReadFile, Self::WriteFile, Self::Extend, Self::End]
            .into_iter()
            .chain(copies.into_iter().flatten())
    }

    pub fn name(self) -> &'static str {
        self.wording().0
    }

    /// Its name, title and description.
    fn wording(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Start => (
                "start_session",
                "Start a session",
                "Start a session: a Linux sandbox that keeps its variables, files and programs between calls.",
            ),
            Self::RunCell => (
                "run_cell",
                "Run a cell",
                "Run code in the session, as a notebook's cell: variables, imports and files stay for the next call, \
                 so load data once. You get `stdout`, `stderr`, the last expression as `value`, an exception as \
                 `error`, and plots as images. Variables survive an exception or a timeout.",
            ),
            Self::RunCommand => (
                "run_command",
                "Run a command",
                "Run a Bash command in the session, among its files. Each command has a new shell, so a `cd` or an \
                 `export` does not last. A failure is a normal result: read `exitCode` and `stderr`.",
            ),
            Self::ReadFile => (
                "read_file",
                "Read a session's file",
                "Read a text file of the session, see an image, or list a folder. A long file is cut, and \
                 `truncated` says so: work on it with run_cell or run_command.",
            ),
            Self::WriteFile => (
                "write_file",
                "Write a session's file",
                "Write a text file in the session, making any folders that it needs.",
            ),
            Self::Extend => ("extend_session", "Extend the session", "Add to the session's time, before it expires."),
            Self::End => (
                "end_session",
                "End the session",
                "End the session, and discard its variables and files. An API key gets its unused minutes back.",
            ),
            Self::CopyIn => (
                "copy_to_session",
                "Copy into the session",
                "Copy a file or a folder from the user's workspace into the session, without reading it yourself. \
                 `path` is in the workspace, and `to` in the session. Use this for data: it costs no tokens.",
            ),
            Self::CopyOut => (
                "copy_from_session",
                "Copy out of the session",
                "Copy a file or a folder from the session into the user's workspace, without reading it yourself. \
                 `path` is in the session, and `to` in the workspace. It replaces files of the same name.",
            ),
        }
    }

    /// The schema of its arguments, apart from `session`.
    pub(super) fn request_schema(self) -> Value {
        let shape = match self {
            Self::Start => describe_opening().request,
            Self::RunCell => Shape::request::<RunRequest>(Value::Null),
            Self::RunCommand => Shape::request::<ExecRequest>(Value::Null),
            Self::ReadFile => Shape::request::<ReadRequest>(Value::Null),
            Self::WriteFile => Shape::request::<WriteRequest>(Value::Null),
            Self::Extend => describe_extending().request,
            Self::End => return json!({ "type": "object", "properties": {} }),
            Self::CopyIn | Self::CopyOut => Shape::request::<CopyRequest>(Value::Null),
        };
        shape.schema
    }

    fn shown_schema(self, stdio: Option<&StdioSession>) -> Value {
        let mut schema = self.request_schema();
        match (self, stdio) {
            (Self::Start, _) => {
                // Other tools write files, and none takes a snapshot.
                if let Some(fields) = schema["properties"].as_object_mut() {
                    fields.retain(|name, _| name != "files" && name != "snapshot");
                }
                if let Some(StdioSession { ttl_seconds, .. }) = stdio {
                    let about = format!("How long it lasts; {ttl_seconds} by default.");
                    schema["properties"]["ttlSeconds"]["description"] = about.into();
                }
            }
            (_, Some(_)) => {}
            (_, None) => {
                schema["properties"]["session"] =
                    json!({ "type": "string", "description": "The `id` that start_session gave." });
                let required = schema["required"].as_array().into_iter().flatten().cloned();
                schema["required"] = required.chain(["session".into()]).collect();
            }
        }
        schema
    }

    /// `price` is that of a minute.
    pub fn describe(self, price: Option<Usdc>, stdio: Option<&StdioSession>) -> Tool {
        let (name, title, description) = self.wording();
        let usage = match (self, stdio) {
            (Self::Start, None) => Some("Pass its `id` as `session` to run_cell, run_command and the rest.".into()),
            (Self::Start, Some(_)) => Some(
                "One starts by itself at first use, so call this only to choose its settings, to start over, or if \
                 you are asked to. It ends the session before it."
                    .into(),
            ),
            (Self::RunCell, Some(_)) => Some("The session starts by itself.".into()),
            (Self::CopyIn, Some(StdioSession { workspace: Some(workspace), .. })) => {
                Some(format!("The workspace is {}.", workspace.path.display()))
            }
            _ => None,
        };
        let cost = price
            .filter(|_| matches!(self, Self::Start | Self::Extend))
            .map(|price| format!("It costs ${price} for each minute and GiB, paid ahead; calls into it are free."));
        let about = Vec::from_iter([Some(description.into()), usage, cost].into_iter().flatten());
        let is_destructive = matches!(self, Self::End | Self::CopyOut) || (self == Self::Start && stdio.is_some());
        let hints = ToolAnnotations::new().read_only(self == Self::ReadFile).destructive(is_destructive);
        Tool::new(name, about.join(" "), schemas::input(self.shown_schema(stdio)))
            .with_title(title)
            .with_annotations(hints.open_world(false))
    }
}
