//! Routing, and the one door through which every job comes in.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Router, ServiceExt};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::net::TcpListener;
use tollbox_engine::Engine;
use tower_http::normalize_path::NormalizePath;

use crate::native::{self, LARGEST_REQUEST};
use crate::{ApiError, Route};

/// Serves until `stop`, and then finishes the requests in flight.
pub async fn serve(
    listener: TcpListener,
    engine: Arc<Engine>,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let service = NormalizePath::trim_trailing_slash(router(engine));
    axum::serve(listener, ServiceExt::<Request>::into_make_service(service)).with_graceful_shutdown(stop).await
}

fn router(engine: Arc<Engine>) -> Router {
    let jobs = Route::ALL.into_iter().fold(Router::new(), |router, route| {
        router.route(route.path(), post(move |State(engine), body| admit(engine, route, body)))
    });
    jobs.route(
        "/api/languages",
        get(async |State(engine): State<Arc<Engine>>| json(native::languages(&engine).to_string().into())),
    )
    .route("/health", get(async || json(r#"{"success":true,"status":"ok"}"#.into())))
    .route("/ready", get(ready))
    .fallback(not_found)
    .method_not_allowed_fallback(method_not_allowed)
    .with_state(engine)
}

/// A caller who hangs up drops this future, which kills the job and frees its slot.
async fn admit(engine: Arc<Engine>, route: Route, body: Body) -> Result<Response, ApiError> {
    Ok(json(route.call(&engine, &read(body).await?).await?))
}

async fn read(body: Body) -> Result<Bytes, ApiError> {
    match Limited::new(body, LARGEST_REQUEST).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(native::request_too_large()),
        Err(error) => Err(ApiError::invalid(format!("the body did not arrive whole: {error}"))),
    }
}

async fn ready(State(engine): State<Arc<Engine>>) -> Result<Response, ApiError> {
    engine.check().await.map_err(|cause| {
        tracing::error!(%cause, "not ready");
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", "no job can be run now; the server's log says why")
    })?;
    Ok(json(r#"{"success":true,"status":"ready"}"#.into()))
}

async fn not_found() -> ApiError {
    let routes = Route::ALL.map(Route::path).join(", ");
    ApiError::new(
        StatusCode::NOT_FOUND,
        "not_found",
        format!("no such route; POST jobs to {routes}, or GET /api/languages"),
    )
}

async fn method_not_allowed(method: Method, uri: Uri) -> ApiError {
    let message = format!("{} does not take {method}; the Allow header says what it takes", uri.path());
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}

pub(crate) fn json(body: Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}
