//! One request's share of what the guard rations.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;

use super::address::OverTls;
use super::quota::Reservation;
use super::state::Guard;
use crate::http::ApiError;

/// A host name and a port.
const MAX_HOST_BYTES: usize = 260;
/// A request this light is never refused for want of room; the bound on connections bounds these.
const SMALL_REQUEST: u64 = 64 << 10;
/// Reading a request that is heavier than this takes milliseconds.
const HEAVY_REQUEST: u64 = 1 << 20;
/// Free memory is returned to the kernel after a request that is heavier than this.
const TRIM_AFTER: u64 = 16 << 20;
/// A smaller answer fits in its socket's buffer, and never waits for its reader.
const SMALL_ANSWER: u64 = 64 << 10;

/// The request's memory is released when the last clone is dropped, so a job that outlasts its caller keeps one.
#[derive(Clone)]
pub struct Client {
    pub address: IpAddr,
    guard: Arc<Guard>,
    host: Option<HeaderValue>,
    scheme: &'static str,
    memory: Arc<Mutex<Memory>>,
}

struct Memory {
    needed: u64,
    reservation: Reservation,
}

impl Drop for Memory {
    /// A long list is freed as many small pieces, which the allocator would keep, in each thread's arena.
    fn drop(&mut self) {
        if self.needed > TRIM_AFTER
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn_blocking(tollbox_engine::trim_heap);
        }
    }
}

impl Client {
    pub(super) fn of(guard: Arc<Guard>, Parts { headers, extensions, .. }: &Parts) -> Result<Self, ApiError> {
        let peer = extensions.get::<ConnectInfo<SocketAddr>>();
        let address = peer.ok_or_else(|| ApiError::internal("a request has no peer"))?.ip();
        let memory = Arc::new(Mutex::new(Memory { needed: 0, reservation: guard.bodies.reservation(Some(address)) }));
        let host = headers.get(header::HOST).filter(|host| host.len() <= MAX_HOST_BYTES).cloned();
        let scheme = if extensions.get::<OverTls>().is_some() { "https" } else { "http" };
        Ok(Self { address, guard, host, scheme, memory })
    }

    /// The server's URL as this caller should know it, with no slash at the end.
    pub fn base_url(&self) -> String {
        if let Some(url) = &self.guard.rules.public_url {
            return url.trim_end_matches('/').into();
        }
        match self.host.as_ref().and_then(|host| Authority::try_from(host.as_bytes()).ok()) {
            Some(host) => format!("{}://{host}", self.scheme),
            None => format!("http://{}", self.guard.address),
        }
    }

    /// Counts one call against the rate of a key, a payer or an address.
    pub fn count_call(&self, caller: &str) -> Result<(), ApiError> {
        Ok(self.guard.rules.rate.map_or(Ok(()), |rate| self.guard.rates.take(caller, rate, Instant::now()))?)
    }

    /// Adds `bytes` to what the request takes of the memory that all requests share.
    pub fn reserve(&self, bytes: u64) -> Result<(), ApiError> {
        let mut memory = self.memory.lock();
        let needed = memory.needed + bytes;
        self.check_size(needed)?;
        if bytes > 0 && needed > SMALL_REQUEST && !memory.reservation.grow_to(needed) {
            return Err(ApiError::overloaded(
                "the requests that are waiting fill the memory kept for them; try again shortly",
            ));
        }
        memory.needed = needed;
        Ok(())
    }

    /// Fails if a request of this weight could never be served.
    pub(super) fn check_size(&self, bytes: u64) -> Result<(), ApiError> {
        if bytes <= self.guard.bodies.total {
            return Ok(());
        }
        let mb = self.guard.rules.request_memory_mb;
        Err(ApiError::too_large(format!("the request would take more than {mb} MiB, this server's request-memory-mb")))
    }

    /// Runs `work`. While a heavy request's work has the thread, the runtime serves others on another.
    pub async fn offload<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|context| {
            let is_heavy = self.memory.lock().needed > HEAVY_REQUEST;
            let mut poll = || work.as_mut().poll(context);
            if is_heavy { tokio::task::block_in_place(poll) } else { poll() }
        })
        .await
    }

    /// Counts an answer of `size` bytes against this address until it has been read.
    pub fn hold_answer(&self, body: Body, size: u64) -> Body {
        if size < SMALL_ANSWER { body } else { self.guard.answers.hold(self.address, body, size) }
    }

    pub fn has_too_much_unread(&self) -> bool {
        self.guard.answers.is_over_share(self.address)
    }

    /// Waits until this address has read enough of its answers to be given more.
    pub async fn wait_for_reads(&self) {
        self.guard.answers.wait_for_reads(self.address).await;
    }

    /// Waits for a turn to load a stored request, whose size is known only once it is in memory.
    pub async fn stored_read(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        self.wait_for_reads().await;
        self.guard.stored_reads.acquire().await.map_err(ApiError::internal)
    }
}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        parts.extensions.get().cloned().ok_or_else(|| ApiError::internal("a request has not passed the guard"))
    }
}
