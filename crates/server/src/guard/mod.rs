//! What every request passes before it reaches a route: where it comes from, what it weighs, and how slow it may be.

mod address;
mod bodies;
mod connections;
mod origin;
mod patience;
mod tally;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
pub(crate) use connections::serve;
use http_body_util::BodyExt;
use ipnet::IpNet;
use metrics::{counter, histogram};
pub(crate) use tally::Share;
use tally::Tally;
use tollbox_pay::Rates;
use tracing::Instrument;

use crate::{ApiError, App};

const REQUEST_ID: &str = "x-request-id";
/// A smaller answer fits in its socket's buffer, and never waits for its reader.
const SMALL_ANSWER: u64 = 64 << 10;

/// The operator's settings.
pub struct Rules {
    /// Web pages that may call, as `https://app.example`, or `*`.
    pub origins: Vec<String>,
    /// Names that a free server answers to, or `*`.
    pub hosts: Vec<String>,
    /// Their `X-Forwarded-For` is believed.
    pub proxies: Vec<IpNet>,
    /// Calls a minute for each caller.
    pub rate: Option<u32>,
    /// What the requests in hand may hold together.
    pub request_memory_mb: u32,
    pub connections: u32,
    /// How long a caller may send, or read, nothing.
    pub client_timeout: Duration,
}

pub struct Guard {
    rules: Rules,
    bodies: Arc<Tally>,
    rates: Rates,
}

impl Guard {
    pub fn new(rules: Rules) -> Arc<Self> {
        let bodies = Tally::new(u64::from(rules.request_memory_mb) << 20);
        Arc::new(Self { rules, bodies, rates: Rates::default() })
    }

    /// Counts one call of a key, a payer or an address.
    pub(crate) fn count(&self, caller: &str) -> Result<(), ApiError> {
        Ok(self.rules.rate.map_or(Ok(()), |rate| self.rates.take(caller, rate, Instant::now()))?)
    }

    /// Counts what a request unpacks to against the memory for requests.
    pub(crate) fn make_room(&self, caller: IpAddr, bytes: u64) -> Result<Share, ApiError> {
        let mut share = self.bodies.share(Some(caller));
        share.cover(bytes).map(|()| share)
    }

    fn is_proxy(&self, address: IpAddr) -> bool {
        self.rules.proxies.iter().any(|network| network.contains(&address))
    }
}

pub(crate) fn around(router: Router, app: &Arc<App>) -> Router {
    let router = router.layer(from_fn_with_state(app.clone(), screen));
    let router = origin::cors(&app.guard.rules.origins).into_iter().fold(router, Router::layer);
    router.layer(from_fn_with_state(app.clone(), observe))
}

async fn screen(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    origin::check(&app, &parts)?;
    let (body, share) = bodies::receive(&app.guard, &parts, body).await?;
    parts.extensions.insert(share.clone());
    let response = next.run(Request::from_parts(parts, body.into())).await;
    // A stream's job still holds its request, and a large answer waits in memory until it is read.
    Ok(match response.body().size_hint().exact() {
        Some(..SMALL_ANSWER) => response,
        Some(size) => holding(response, app.engine.hold(size)),
        None => holding(response, share),
    })
}

/// Keeps `held` until the last piece of the body has left our memory.
fn holding(response: Response, held: impl Send + Sync + 'static) -> Response {
    struct Piece<T>(bytes::Bytes, #[expect(dead_code, reason = "it is kept to be dropped")] Arc<T>);
    impl<T> AsRef<[u8]> for Piece<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let (mut parts, body) = response.into_parts();
    parts.headers.extend(body.size_hint().exact().map(|size| (axum::http::header::CONTENT_LENGTH, size.into())));
    let held = Arc::new(held);
    let body = body.map_frame(move |frame| frame.map_data(|data| bytes::Bytes::from_owner(Piece(data, held.clone()))));
    Response::from_parts(parts, Body::new(body))
}

/// Logs the route's pattern and never the URL, which can hold a token.
async fn observe(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let (id, started, method) = (request_id(request.headers()), Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let address = address::of_caller(&app.guard, &request);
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

/// The caller's own, if it is plain enough to log.
fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=64).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
    };
    let own = || format!("{:016x}", fastrand::u64(..)).try_into().expect("hex digits make a header");
    headers.get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(own)
}
