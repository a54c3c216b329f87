//! Routing, and the routes that belong to no dialect.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequest, Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::from_fn;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tower::util::MapRequest;
use tower_http::normalize_path::NormalizePath;

use crate::admission::{Caller, Rejection, Reply, keys};
use crate::billing::credits;
use crate::{ApiError, App, Billing, Route, compat, discovery, guard, mcp, native, playground};

pub(crate) type AppState = State<Arc<App>>;

/// Serves until `stop`, and then finishes the requests in flight, and the paid jobs whose callers have left.
pub async fn serve(listener: TcpListener, app: App, stop: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let app = Arc::new(app);
    let router = guard::around(router(app.clone()), &app).layer(from_fn(compat::shed_load));
    let service = MapRequest::new(NormalizePath::trim_trailing_slash(router), keys::gather);
    let runner = AbortOnDropHandle::new(tokio::spawn(compat::judge0::runner::run(app.clone())));
    guard::serve(listener, service, &app.guard, stop).await;
    drop(runner);
    if let Some(billing) = &app.billing {
        billing.payments.drain().await;
    }
    Ok(())
}

fn router(app: Arc<App>) -> Router {
    native::router()
        .route(credits::PATH, get(show_credits).post(sell_credits))
        .route("/health", get(async || json(r#"{"success":true,"status":"ok"}"#.into())))
        .route("/ready", get(ready))
        .merge(compat::router())
        .merge(discovery::router())
        .merge(mcp::router())
        .merge(playground::router())
        .fallback(not_found)
        .method_not_allowed_fallback(method_not_allowed)
        .with_state(app)
}

async fn sell_credits(State(app): AppState, caller: Caller, RawBody(body): RawBody) -> Result<Reply, Rejection> {
    billing(&app)?.sell_credits(&caller, &body).await
}

async fn show_credits(State(app): AppState, caller: Caller) -> Result<impl IntoResponse, ApiError> {
    Ok(([(header::CACHE_CONTROL, "private, no-store")], json(billing(&app)?.show_credits(&caller).await?)))
}

fn billing(app: &App) -> Result<&Billing, ApiError> {
    let free = || ApiError::new(StatusCode::NOT_FOUND, "not_found", "calls are free here, so there are no credits");
    app.billing.as_ref().ok_or_else(free)
}

/// A request's body. The guard has read it, within its limits.
pub(crate) struct RawBody(pub Bytes);

impl FromRequest<Arc<App>> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &Arc<App>) -> Result<Self, ApiError> {
        Ok(Self(request.into_body().collect().await.map_err(ApiError::internal)?.to_bytes()))
    }
}

async fn ready(State(app): AppState) -> Result<Response, ApiError> {
    let not_ready = |code, what, cause: String| {
        tracing::error!(cause, "not ready");
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, code, format!("{what} now; the server's log says why"))
    };
    app.engine.check().await.map_err(|cause| not_ready("overloaded", "no job can be run", cause.to_string()))?;
    if let Some(billing) = &app.billing {
        billing
            .payments
            .ready()
            .await
            .map_err(|cause| not_ready("payment_unavailable", "no payment can be taken", cause.to_string()))?;
    }
    Ok(json(r#"{"success":true,"status":"ready"}"#.into()))
}

async fn not_found() -> ApiError {
    let routes = Route::ALL.map(Route::path).join(", ");
    ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("no such route; POST jobs to {routes}, or GET /llms.txt"))
}

async fn method_not_allowed(method: Method, uri: Uri) -> ApiError {
    let message = format!("{} does not take {method}; the Allow header says what it takes", uri.path());
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}

pub(crate) fn json(body: Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub(crate) fn document(value: &serde_json::Value) -> Response {
    json(value.to_string().into())
}
