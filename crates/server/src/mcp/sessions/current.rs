//! The one session of a client on standard input and output.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::client::{SessionClient, checked_id, data_of};
use super::workspace::Workspace;
use crate::mcp::backend::{Backend, Exchange};
use crate::sessions::codes;

/// A server that does not answer must not keep the command from exiting.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct StdioSession {
    /// A session's life, unless start_session says otherwise.
    pub(super) ttl_seconds: u64,
    pub(super) workspace: Option<Workspace>,
    current: Mutex<Option<Current>>,
}

struct Current {
    id: String,
    /// What opened it, so that the next has the same settings.
    request: Bytes,
}

#[derive(Deserialize)]
struct Opened {
    id: String,
}

impl StdioSession {
    pub fn new(ttl: Duration, workspace: Option<Workspace>) -> Self {
        Self { ttl_seconds: ttl.as_secs().max(1), workspace, current: Mutex::default() }
    }

    /// A request to open a session, with this client's default life.
    pub(super) fn opening(&self, body: &[u8]) -> Result<Bytes, String> {
        let mut request: Map<String, Value> =
            serde_json::from_slice(body).map_err(|error| format!("invalid_request: {error}"))?;
        if request.get("ttlSeconds").is_none_or(Value::is_null) {
            request.insert("ttlSeconds".into(), self.ttl_seconds.into());
        }
        Ok(json!(request).to_string().into())
    }

    /// Opens a session, and only then ends the one before it.
    pub(super) async fn start(&self, backend: &impl Backend, request: Bytes, payment: Option<&Value>) -> Exchange {
        let mut current = self.current.lock().await;
        let exchange = backend.buy_time(None, request.clone(), payment).await;
        if let Ok(Ok(id)) = exchange.answer.as_deref().map(id_in)
            && let Some(before) = current.replace(Current { id: id.clone(), request })
            // A repeated payment gives the same session.
            && before.id != id
        {
            _ = SessionClient { backend, id: &before.id }.delete().await;
        }
        exchange
    }

    /// The id of a session that is open, and a note for the model if that is not the one that it has been using.
    pub(super) async fn enter(&self, backend: &impl Backend) -> Result<(String, Option<String>), String> {
        let mut current = self.current.lock().await;
        let (request, note) = match &*current {
            None => (self.opening(b"{}")?, None),
            // Asking first means that no call is ever made twice.
            Some(Current { id, request }) => match (SessionClient { backend, id }).show().await {
                Ok(_) => return Ok((id.clone(), None)),
                Err(error) if !is_gone(&error) => return Err(error),
                Err(error) => {
                    (request.clone(), Some(format!("The session has ended, with its variables and files ({error}).")))
                }
            },
        };
        let Exchange { answer, challenge, .. } = backend.buy_time(None, request.clone(), None).await;
        let answer = answer.map_err(|error| {
            let remedy = if challenge.is_some() { "; call start_session, which takes the payment" } else { "" };
            format!("{error}{remedy}. {}", note.as_deref().unwrap_or("No session is open."))
        })?;
        let id = id_in(&answer)?;
        *current = Some(Current { id: id.clone(), request });
        Ok((id, note.map(|note| format!("{note} This call ran in a new one."))))
    }

    pub(super) async fn id(&self) -> Result<String, String> {
        self.current.lock().await.as_ref().map(|current| current.id.clone()).ok_or_else(none_open)
    }

    pub(super) async fn end(&self, backend: &impl Backend) -> Result<Bytes, String> {
        let mut current = self.current.lock().await;
        let ended = SessionClient { backend, id: &current.as_ref().ok_or_else(none_open)?.id }.delete().await;
        if ended.as_ref().err().is_none_or(|error| is_gone(error)) {
            *current = None;
        }
        ended
    }

    /// For when the client has left. A session that cannot be ended expires.
    pub(in crate::mcp) async fn close(&self, backend: &impl Backend) {
        _ = timeout(CLOSE_TIMEOUT, self.end(backend)).await;
    }
}

fn id_in(answer: &[u8]) -> Result<String, String> {
    checked_id(Some(&data_of::<Opened>(answer)?.id))
}

fn is_gone(error: &str) -> bool {
    [codes::ENDED, codes::LOST, codes::UNKNOWN].iter().any(|code| error.starts_with(code))
}

fn none_open() -> String {
    format!("{}: no session is open", codes::UNKNOWN)
}
