//! `/mcp`: streamable HTTP with no sessions, so that any server of several can answer any request.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::post;
use bytes::Bytes;
use http_body_util::BodyExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio::sync::mpsc;
use tollbox_pay::{Delivery, Usdc};

use super::{Backend, Exchange, JobTool, Server};
use crate::admission::{Call, Caller, ConfirmingBody, Rejection, Reply};
use crate::http::{AppState, RawBody};
use crate::native::{self, LARGEST_REQUEST};
use crate::{ApiError, App};

pub(crate) fn router() -> Router<Arc<App>> {
    Router::new().route("/mcp", post(answer))
}

async fn answer(
    State(app): AppState,
    caller: Caller,
    mut head: Parts,
    RawBody(body): RawBody,
) -> Result<Response, ApiError> {
    // As on every route, the body is JSON whatever the headers say, and so is the answer.
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(LARGEST_REQUEST)
        // The server checks Host and Origin for all routes, against the operator's lists.
        .disable_allowed_hosts();
    let (deliveries, mut to_deliver) = mpsc::unbounded_channel();
    let backend = HttpBackend { app, caller, deliveries };
    let service = StreamableHttpService::new(
        move || Ok(Server(backend.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let (mut head, body) = service.handle(Request::from_parts(head, Body::from(body))).await.into_parts();
    head.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    let rest = body.collect().await.map_err(ApiError::internal)?.to_bytes();
    Ok(Response::from_parts(head, Body::new(ConfirmingBody { rest, delivery: to_deliver.try_recv().ok() })))
}

/// The way in for one request.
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
        let (routes, accept) = ([tool.route], tool.route.accept(&self.app.engine, &body));
        match self.app.admit(&caller, Call::new(tool.resource, &routes, &body), accept).await {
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
