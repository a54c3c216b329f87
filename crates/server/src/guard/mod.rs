//! What every request passes before it reaches a route: where it comes from, what it weighs, and how slow it may be.

mod address;
mod bodies;
mod connections;
mod observing;
mod origin;
mod quota;
mod timeouts;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
pub(crate) use connections::serve;
use ipnet::IpNet;
use quota::Quota;
pub(crate) use quota::Reservation;
use tollbox_pay::RateLimiter;

use crate::{ApiError, App};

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
    bodies: Arc<Quota>,
    rates: RateLimiter,
}

impl Guard {
    pub fn new(rules: Rules) -> Arc<Self> {
        let bodies = Quota::new(u64::from(rules.request_memory_mb) << 20);
        Arc::new(Self { rules, bodies, rates: RateLimiter::default() })
    }

    /// Counts one call of a key, a payer or an address.
    pub(crate) fn count(&self, caller: &str) -> Result<(), ApiError> {
        Ok(self.rules.rate.map_or(Ok(()), |rate| self.rates.take(caller, rate, Instant::now()))?)
    }

    /// Counts what a request unpacks to against the memory for requests.
    pub(crate) fn make_room(&self, caller: IpAddr, bytes: u64) -> Result<Reservation, ApiError> {
        let mut reservation = self.bodies.reservation(Some(caller));
        reservation.cover(bytes).map(|()| reservation)
    }

    fn is_proxy(&self, address: IpAddr) -> bool {
        self.rules.proxies.iter().any(|network| network.contains(&address))
    }
}

pub(crate) fn around(router: Router, app: &Arc<App>) -> Router {
    let router = router.layer(from_fn_with_state(app.clone(), screen));
    let router = origin::cors(&app.guard.rules.origins).into_iter().fold(router, Router::layer);
    router.layer(from_fn_with_state(app.clone(), observing::observe))
}

async fn screen(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    origin::check(&app, &parts)?;
    let (body, reservation) = bodies::receive(&app.guard, &parts, body).await?;
    parts.extensions.insert(reservation.clone());
    let response = next.run(Request::from_parts(parts, body.into())).await;
    // A stream's job still holds its request, and a large answer waits in memory until it is read.
    Ok(match response.body().size_hint().exact() {
        Some(..SMALL_ANSWER) => response,
        Some(size) => bodies::holding(response, app.engine.hold(size)),
        None => bodies::holding(response, reservation),
    })
}
