//! Each request's id, its line in the log, and its metrics.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use metrics::{counter, histogram};
use tracing::Instrument;

use super::address;
use super::state::Guard;

const REQUEST_ID: &str = "x-request-id";

/// Logs the route's pattern and never the URL, which can hold a token.
pub(super) async fn observe(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let (id, started, method) = (request_id(request.headers()), Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let address = address::of_caller(&guard, &request);
    if let Some(mark) = address::over_tls(&guard, &request) {
        request.extensions_mut().insert(mark);
    }
    request.extensions_mut().insert(ConnectInfo(SocketAddr::new(address, 0)));
    // At the highest level, so that a warning has its id whatever else is logged.
    let span = tracing::error_span!("request", id = id.to_str().unwrap_or_default());
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, time) = (response.status(), started.elapsed());
    let (code, ms) = (status.as_u16(), time.as_millis() as u64);
    // Probes, polls and challenges come by the thousand.
    if method == Method::GET && !status.is_server_error() || status == StatusCode::PAYMENT_REQUIRED {
        tracing::debug!(parent: &span, %method, route, status = code, ms, %address, "answered");
    } else {
        tracing::info!(parent: &span, %method, route, status = code, ms, %address, "answered");
    }
    counter!("tollbox_requests_total", "route" => route.clone(), "status" => code.to_string()).increment(1);
    histogram!("tollbox_request_seconds", "route" => route).record(time);
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

/// The caller's own id, if it is plain enough to log.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=64).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
    };
    let own = || format!("{:016x}", fastrand::u64(..)).try_into().expect("hex digits make a header");
    headers.get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(own)
}
