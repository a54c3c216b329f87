//! Reading a request's body, within its size, its time and the memory that all share; and counting an answer's.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::timeouts::TimeBudget;
use super::{Guard, Reservation};
use crate::ApiError;
use crate::native::{LARGEST_REQUEST, request_too_large};

/// A byte is held as it came, as it was parsed, as a job's file, and on its way to the sandbox.
const COPIES: u64 = 4;
/// What one JSON value takes once it is parsed, and copied for a case.
const VALUE_BYTES: u64 = 256;
/// A request this light is never refused for want of room; the bound on connections bounds these.
const SMALL_REQUEST: u64 = 64 << 10;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn receive(guard: &Guard, parts: &Parts, body: Body) -> Result<(Bytes, Arc<Reservation>), ApiError> {
    let address = parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|caller| caller.ip());
    let (mut reservation, declared) = (guard.bodies.reservation(address), body.size_hint().lower());
    let (mut pieces, mut whole, mut values) = (body.into_data_stream(), Vec::new(), Values::default());
    let mut budget = TimeBudget::new(guard.rules.client_timeout);
    let refusal = loop {
        if declared.max(whole.len() as u64) > LARGEST_REQUEST as u64 {
            break request_too_large();
        }
        let weight = whole.len() as u64 * COPIES + values.count * VALUE_BYTES;
        if weight.max(declared * COPIES) > guard.bodies.total {
            let mb = guard.rules.request_memory_mb;
            break ApiError::too_large(format!(
                "the request would take more than {mb} MiB, this server's request-memory-mb"
            ));
        }
        if let Err(no_room) = reservation.cover(weight) {
            break no_room;
        }
        let asked = Instant::now();
        let piece = match timeout(budget.left, pieces.next()).await {
            Ok(Some(Ok(piece))) => piece,
            Ok(None) => return Ok((whole.into(), Arc::new(reservation))),
            Ok(Some(Err(error))) => return Err(ApiError::invalid(format!("the body did not arrive whole: {error}"))),
            Err(_) => return Err(ApiError::invalid("the body came too slowly, and was given up")),
        };
        budget.account(asked.elapsed(), piece.len());
        values.scan(&piece);
        whole.extend_from_slice(&piece);
    };
    // Most clients read no answer until they have sent everything, and would see only a broken connection.
    if !whole.is_empty() || !parts.headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(DRAIN_TIMEOUT, async move { while let Some(Ok(_)) = pieces.next().await {} }));
    }
    Err(refusal)
}

/// Keeps `held` until the last piece of the body has left our memory.
pub(super) fn holding(response: Response, held: impl Send + Sync + 'static) -> Response {
    struct Piece<T>(Bytes, #[expect(dead_code, reason = "it is kept to be dropped")] Arc<T>);
    impl<T> AsRef<[u8]> for Piece<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    let (mut parts, body) = response.into_parts();
    parts.headers.extend(body.size_hint().exact().map(|size| (header::CONTENT_LENGTH, size.into())));
    let held = Arc::new(held);
    let body = body.map_frame(move |frame| frame.map_data(|data| Bytes::from_owner(Piece(data, held.clone()))));
    Response::from_parts(parts, Body::new(body))
}

impl Reservation {
    /// Grows a request's share of the memory to `bytes`.
    pub(crate) fn cover(&mut self, bytes: u64) -> Result<(), ApiError> {
        if bytes <= SMALL_REQUEST || self.grow_to(bytes) {
            return Ok(());
        }
        let message = "the requests that are waiting fill the memory kept for them; try again shortly";
        Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message))
    }
}

/// Counts the values of a JSON text as it arrives, since a list of digits takes a hundred times its size once parsed.
#[derive(Default)]
struct Values {
    count: u64,
    in_string: bool,
    escaped: bool,
}

impl Values {
    fn scan(&mut self, mut bytes: &[u8]) {
        while let [byte, rest @ ..] = bytes {
            bytes = rest;
            match (self.in_string, byte) {
                _ if self.escaped => self.escaped = false,
                (_, b'"') => self.in_string = !self.in_string,
                (true, b'\\') => self.escaped = true,
                (true, _) => bytes = &rest[memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())..],
                (false, b',' | b'[' | b':') => self.count += 1,
                (false, _) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_outside_strings_however_the_text_is_split() {
        let text = br#"{"a,\"[":[1,2,"x\\",":"]}"#;
        for size in 1..=text.len() {
            let mut values = Values::default();
            text.chunks(size).for_each(|piece| values.scan(piece));
            assert_eq!(values.count, 5);
        }
    }
}
