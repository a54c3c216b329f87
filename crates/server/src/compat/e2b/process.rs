//! The `process.Process` service: commands and terminals.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tollbox_engine::session::{
    Ending, Event, Operation, ProcessSpec, Selector, TerminalSize, Variables, check_command,
};

use super::connect::{KEEP_ALIVE, Messages, Rpc, RpcError, stream_call};
use crate::admission::live::name_of;
use crate::http::{ApiError, document, from_base64};
use crate::sessions::SessionCall;

const MAX_TAG_BYTES: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StartRequest {
    process: Config,
    pty: Option<Pty>,
    tag: Option<String>,
    stdin: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    cmd: String,
    args: Vec<String>,
    envs: Variables,
    cwd: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pty {
    size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    cols: u16,
    rows: u16,
}

/// The request of every method that selects a process.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    process: WireSelector,
    pty: Pty,
    input: Input,
    signal: Option<Signal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSelector {
    pid: u32,
    tag: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    stdin: Option<String>,
    pty: Option<String>,
}

#[derive(Deserialize)]
enum Signal {
    #[serde(rename = "SIGNAL_SIGTERM")]
    Term = 15,
    #[serde(rename = "SIGNAL_SIGKILL")]
    Kill = 9,
}

impl From<WireSelector> for Selector {
    fn from(WireSelector { pid, tag }: WireSelector) -> Self {
        tag.map_or(Self::Pid(pid), Self::Tag)
    }
}

impl From<Pty> for TerminalSize {
    fn from(Pty { size }: Pty) -> Self {
        Self { columns: size.cols, rows: size.rows }
    }
}

pub async fn start(call: Result<Rpc<StartRequest>, RpcError>) -> Response {
    stream_call(call, async |Rpc { session, request, .. }, messages| {
        let StartRequest { process: Config { cmd, args, envs, cwd }, pty, tag, stdin } = request;
        let (argv, directory) = ([vec![cmd], args].concat(), cwd.filter(|cwd| !cwd.is_empty()));
        check_command("cmd", &argv, &envs)?;
        check_command("cwd", directory.as_slice(), &Variables::new())?;
        if tag.as_ref().is_some_and(|tag| tag.len() > MAX_TAG_BYTES) {
            return Err(ApiError::invalid(format!("`tag` is limited to {MAX_TAG_BYTES} bytes")));
        }
        let stdin = (stdin == Some(false) && pty.is_none()).then(Bytes::new);
        let process = ProcessSpec { argv, env: envs, directory, terminal: pty.map(Into::into), tag };
        follow(session.call(Operation::Start { process, stdin }), messages).await
    })
}

pub async fn connect(call: Result<Rpc<Selection>, RpcError>) -> Response {
    stream_call(call, |Rpc { session, request, .. }, messages| {
        follow(session.call(Operation::Attach(request.process.into())), messages)
    })
}

async fn follow(mut call: SessionCall, messages: Messages) -> Result<(), ApiError> {
    let (send, mut is_terminal) = (|event: Value| messages.send(json!({ "event": event })), false);
    while let Some(event) = call.next_keeping_alive(KEEP_ALIVE, || send(json!({ "keepalive": {} }))).await? {
        let event = match event {
            Event::Started { pid, has_terminal } => {
                is_terminal = has_terminal;
                json!({ "start": { "pid": pid } })
            }
            Event::Output(stream, bytes) => {
                json!({ "data": { if is_terminal { "pty" } else { name_of(stream) }: BASE64_STANDARD.encode(bytes) } })
            }
            Event::Exited(ending) => json!({ "end": end(ending) }),
            _ => return Err(SessionCall::unexpected()),
        };
        send(event).await;
    }
    Ok(())
}

fn end(ending: Ending) -> Value {
    let (code, status) = match ending {
        Ending::Code(code) => (code, format!("exit status {code}")),
        Ending::Signal(signal) => {
            (-1, format!("signal: {}", signal_hook::low_level::signal_name(signal).unwrap_or("unknown")))
        }
    };
    json!({ "exitCode": code, "exited": code >= 0, "error": (code != 0).then_some(&status), "status": status })
}

pub async fn list(Rpc { session, .. }: Rpc<Selection>) -> Result<Response, RpcError> {
    let Some(Event::Processes(processes)) = session.ask(Operation::ListProcesses).await? else {
        return Err(SessionCall::unexpected().into());
    };
    let info = |(pid, ProcessSpec { argv, env, directory, tag, .. })| {
        let (cmd, args) = argv.split_first()?;
        Some(json!({ "pid": pid, "tag": tag, "config": { "cmd": cmd, "args": args, "envs": env, "cwd": directory } }))
    };
    Ok(document(&json!({ "processes": Value::from_iter(processes.into_iter().filter_map(info)) })))
}

pub async fn update(call: Rpc<Selection>) -> Result<Response, RpcError> {
    tell(call, |it| Ok(Operation::Resize(it.process.into(), it.pty.into()))).await
}

pub async fn send_input(call: Rpc<Selection>) -> Result<Response, RpcError> {
    tell(call, |Selection { process, input, .. }| {
        let bytes = from_base64(input.stdin.or(input.pty).unwrap_or_default());
        let bytes = bytes.map_err(|error| ApiError::invalid(format!("`input` is not base64: {error}")))?;
        Ok(Operation::Send(process.into(), bytes.into()))
    })
    .await
}

pub async fn send_signal(call: Rpc<Selection>) -> Result<Response, RpcError> {
    let missing = || ApiError::invalid("`signal` is missing");
    tell(call, |it| Ok(Operation::Signal(it.process.into(), it.signal.ok_or_else(missing)? as i32))).await
}

pub async fn close_stdin(call: Rpc<Selection>) -> Result<Response, RpcError> {
    tell(call, |it| Ok(Operation::CloseInput(it.process.into()))).await
}

async fn tell(
    Rpc { session, request, .. }: Rpc<Selection>,
    operation: impl FnOnce(Selection) -> Result<Operation, ApiError>,
) -> Result<Response, RpcError> {
    session.ask(operation(request)?).await?;
    Ok(document(&json!({})))
}
