//! The code interpreter: `/execute`, answered as JSON Lines, and `/contexts`.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tollbox_engine::session::{
    Cell, CellError, CellTarget, ContextInfo, Display, Event, Finish, Operation, Variables, check_command,
};
use tollbox_engine::{Json, Node, Status};
use tollbox_pay::clock::now;

use super::connect::KEEP_ALIVE;
use super::errors::InsideError;
use super::inside::Inside;
use crate::admission::live::{OutputDecoder, name_of};
use crate::guard::Client;
use crate::http::{ApiError, BodySender, PathParts, RawBody, document, or_empty, read, streamed, to_json};
use crate::sessions::{SessionCall, SessionsState, cell_code};

/// E2B's field for each media type. Any other goes in `extra`.
const FORMATS: [(&str, &str); 11] = [
    ("text/html", "html"),
    ("text/markdown", "markdown"),
    ("image/svg+xml", "svg"),
    ("image/png", "png"),
    ("image/jpeg", "jpeg"),
    ("application/pdf", "pdf"),
    ("text/latex", "latex"),
    ("application/json", "json"),
    ("application/javascript", "javascript"),
    ("application/vnd.tollbox.table+json", "data"),
    ("application/vnd.e2b.chart+json", "chart"),
];
const MAX_FORMATS: usize = 100;

#[derive(Deserialize)]
struct ExecuteRequest {
    code: String,
    context_id: Option<String>,
    language: Option<String>,
    env_vars: Option<Variables>,
}

#[derive(Deserialize)]
struct ContextRequest {
    language: Option<String>,
    cwd: Option<String>,
}

#[derive(Serialize)]
struct ResultLine<'a> {
    r#type: &'static str,
    is_main_result: bool,
    text: Option<&'a str>,
    #[serde(flatten)]
    formats: BTreeMap<&'static str, Node<'a>>,
    extra: BTreeMap<String, Node<'a>>,
}

pub async fn execute(
    State(sessions): SessionsState,
    Inside(session): Inside,
    client: Client,
    RawBody(body): RawBody,
) -> Result<Response, InsideError> {
    let ExecuteRequest { code, context_id, language, env_vars } = read(&body)?;
    let target = match (context_id, sessions.language(language)?) {
        (Some(_), Some(_)) => return Err(ApiError::invalid("give `context_id` or `language`, not both").into()),
        (context, language) => context.map_or(CellTarget::Language(language), CellTarget::Context),
    };
    let env = env_vars.unwrap_or_default();
    check_command("env_vars", &[], &env).map_err(ApiError::from)?;
    // The SDK has the timeout, and hangs up at it.
    let cell = Cell { target, code: cell_code(code)?, env, timeout: sessions.rules.longest_life };
    let mut call = session.call(Operation::Run(cell));
    let first = call.first().await?;
    let lines = streamed(move |body| relay(call, first, body, client));
    Ok(([(header::CONTENT_TYPE, "application/json")], [("x-accel-buffering", "no")], lines).into_response())
}

/// If the session ends meanwhile the connection breaks, and the SDK then asks why.
async fn relay(mut call: SessionCall, first: Event, body: BodySender, client: Client) -> Result<(), ApiError> {
    let send = |line: Value| body.send(format!("{line}\n"));
    let output = |(stream, text)| json!({ "type": name_of(stream), "text": text, "timestamp": now() * 1_000_000 });
    let error = |CellError { name, value, traceback }| json!({ "type": "error", "name": name, "value": value, "traceback": traceback });
    let (mut decoder, mut next, mut has_raised) = (OutputDecoder::new(), Some(first), false);
    while let Some(event) = next {
        match event {
            Event::Counted(count) => send(json!({ "type": "number_of_executions", "execution_count": count })).await,
            Event::Output(stream, bytes) => send(output((stream, decoder.text(stream, &bytes)))).await,
            Event::Display(Display { is_main, data }) => {
                client.reserve(data.text().len() as u64)?;
                body.send([&result_line(is_main, &data)?[..], b"\n"].concat()).await;
            }
            Event::Error(raised) => {
                has_raised = true;
                client.reserve((raised.value.len() + raised.traceback.len()) as u64)?;
                send(error(raised)).await;
            }
            Event::Finished(finish) => {
                for rest in decoder.rest() {
                    send(output(rest)).await;
                }
                if let Some(failure) = failure_of(finish).filter(|_| !has_raised) {
                    send(error(failure)).await;
                }
            }
            _ => return Err(SessionCall::unexpected()),
        }
        next = call.next_keeping_alive(KEEP_ALIVE, || send(json!({ "type": "keepalive" }))).await?;
    }
    send(json!({ "type": "end_of_execution" })).await;
    Ok(())
}

/// A cell can fail with no exception: a shell's status, a limit, or the interpreter's death.
fn failure_of(Finish { status, message, lost_variables, .. }: Finish) -> Option<CellError> {
    let name = if lost_variables { "ContextRestarting" } else { "ExecutionFailed" };
    let failure = CellError { name: name.into(), value: message.unwrap_or_default(), traceback: String::new() };
    (status != Status::Ok).then_some(failure)
}

fn result_line(is_main_result: bool, data: &Json) -> Result<bytes::Bytes, ApiError> {
    let text = data.node().get("text/plain").and_then(Node::as_str);
    // E2B shows a string without its quotes.
    let text = text.as_deref().map(|text| {
        ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
    });
    let mut line =
        ResultLine { r#type: "result", is_main_result, text, formats: BTreeMap::new(), extra: BTreeMap::new() };
    for (kind, value) in data.node().fields().take(MAX_FORMATS) {
        let kind = kind.as_str().unwrap_or_default();
        match FORMATS.iter().find(|(known, _)| *known == kind) {
            Some((_, field)) => _ = line.formats.insert(field, value),
            None if kind == "text/plain" => {}
            None => _ = line.extra.insert(kind.into(), value),
        }
    }
    to_json(&line)
}

pub async fn create_context(
    State(sessions): SessionsState,
    Inside(session): Inside,
    RawBody(body): RawBody,
) -> Result<Response, InsideError> {
    let ContextRequest { language, cwd } = read(or_empty(&body))?;
    check_command("cwd", cwd.as_slice(), &Variables::new()).map_err(ApiError::from)?;
    let created = session.ask(Operation::CreateContext { language: sessions.language(language)?, directory: cwd });
    Ok(document(&contexts(created.await?)?[0]))
}

pub async fn list_contexts(Inside(session): Inside) -> Result<Response, InsideError> {
    Ok(document(&contexts(session.ask(Operation::ListContexts).await?)?))
}

pub async fn restart_context(
    Inside(session): Inside,
    PathParts(id): PathParts<String>,
) -> Result<StatusCode, InsideError> {
    Ok(session.ask(Operation::RestartContext(id)).await.map(|_| StatusCode::OK)?)
}

pub async fn remove_context(
    Inside(session): Inside,
    PathParts(id): PathParts<String>,
) -> Result<StatusCode, InsideError> {
    Ok(session.ask(Operation::RemoveContext(id)).await.map(|_| StatusCode::OK)?)
}

fn contexts(event: Option<Event>) -> Result<Value, ApiError> {
    let Some(Event::Contexts(contexts)) = event else { return Err(SessionCall::unexpected()) };
    let describe =
        |ContextInfo { id, language, directory }| json!({ "id": id, "language": language, "cwd": directory });
    Ok(contexts.into_iter().map(describe).collect())
}
