//! `/mcp`: streamable HTTP with no sessions, so that any server of several can answer any request.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use http_body_util::BodyExt;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tollbox_pay::{Delivery, Usdc};

use super::backend::{Backend, Exchange};
use super::handler::Handler;
use super::message::{self, MessageError};
use super::tools::JobTool;
use crate::admission::{Call, Caller, ConfirmingBody, Rejection, Reply, Work};
use crate::app::{App, AppState};
use crate::http::{ApiError, RawBody, document};
use crate::native;

/// A result repeats its answer as text, as structured content and in a receipt, so the answer is kept small.
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub(crate) fn router() -> Router<Arc<App>> {
    Router::new().route("/mcp", post(answer))
}

async fn answer(
    State(app): AppState,
    caller: Caller,
    mut head: Parts,
    RawBody(body): RawBody,
) -> Result<Response, ApiError> {
    let (envelope, arguments) = match message::split(&{ body }) {
        Ok(parts) => parts,
        Err(error) => return Ok(refuse(&error)),
    };
    head.headers.remove(header::CONTENT_LENGTH);
    // As on every route, the body is JSON whatever the headers say, and so is the answer.
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        // The server checks Host and Origin for all routes, against the operator's lists.
        .disable_allowed_hosts();
    let (deliveries, mut to_deliver) = mpsc::unbounded_channel();
    let backend = HttpBackend { app, caller, deliveries };
    let service = StreamableHttpService::new(
        move || Ok(Handler { backend: backend.clone(), arguments: arguments.clone() }),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let (mut head, body) = service.handle(Request::from_parts(head, Body::from(envelope))).await.into_parts();
    head.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    let rest = body.collect().await.map_err(ApiError::internal)?.to_bytes();
    Ok(Response::from_parts(head, Body::new(ConfirmingBody { rest, delivery: to_deliver.try_recv().ok() })))
}

fn refuse(error: &MessageError) -> Response {
    let (status, code) = match error {
        MessageError::NotText(_) | MessageError::NotJson(_) => (StatusCode::BAD_REQUEST, ErrorCode::PARSE_ERROR),
        MessageError::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::INVALID_REQUEST),
    };
    let body = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": error.to_string() } });
    (status, document(&body)).into_response()
}

/// Admits the tool call of one HTTP request.
#[derive(Clone)]
struct HttpBackend {
    app: Arc<App>,
    caller: Caller,
    /// A paid result counts as delivered only once the HTTP answer has gone out.
    deliveries: mpsc::UnboundedSender<Delivery>,
}

impl Backend for HttpBackend {
    async fn call(&self, tool: &JobTool, body: Bytes, payment: Option<&Value>) -> Exchange {
        let caller = payment.into_iter().fold(self.caller.clone(), Caller::paying);
        let route = tool.route;
        let named = self.app.problems_in(&caller, &[(route, &body)]).await;
        let validate = || {
            let job = native::validate(route, &self.app.engine, &body, &named?)?;
            Ok(Work::job(job, move |answer| native::render_within(route, answer, MAX_ANSWER_BYTES)))
        };
        // The SDK calls this in a task of its own, outside the guard's.
        match caller.client.offload(self.app.admit(&caller, Call::new(tool.resource, &[route], &body), validate)).await
        {
            Ok(Reply { body, paid: None }) => Ok(body).into(),
            Ok(Reply { body, paid: Some(paid) }) => {
                _ = self.deliveries.send(paid.delivery);
                let settlement = paid.settlement.and_then(|settlement| serde_json::to_value(settlement).ok());
                Exchange { settlement, receipt: Some(paid.receipt), ..Ok(body).into() }
            }
            Err(Rejection { error, challenge, settlement, .. }) => Exchange {
                challenge: challenge.and_then(|challenge| serde_json::from_str(challenge.v2.get()).ok()),
                settlement: settlement.and_then(|settlement| serde_json::to_value(settlement).ok()),
                ..Err(format!("{}: {}", error.code, error.message)).into()
            },
        }
    }

    async fn languages(&self) -> Result<Value, String> {
        Ok(native::languages(&self.app.engine))
    }

    fn price(&self, tool: &JobTool) -> Option<Usdc> {
        self.app.billing.as_ref().map(|billing| billing.price(tool.route)).filter(|&price| price != Usdc::ZERO)
    }
}
