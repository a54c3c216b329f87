use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tollbox_engine::session::{Hosts, Operation, SessionError};
use tollbox_pay::clock::{Millis, now};

use super::store::Store;
use crate::app::App;
use crate::blobs::Blobs;

/// How long past its expiry a host keeps a session, in case no server comes to end or save it.
const HOST_GRACE: Duration = Duration::from_secs(120);

pub type SessionsState = axum::extract::State<Arc<Sessions>>;

/// The operator's settings.
#[derive(Clone, Copy)]
pub struct Rules {
    /// How many sessions one caller may have at once.
    pub per_caller: u32,
    /// A session's memory, unless its request says otherwise.
    pub memory_mb: u64,
    /// What E2B's clients are told of a sandbox's disk.
    pub disk_mb: u64,
    pub longest_life: Duration,
    pub keep_snapshots: Duration,
}

pub struct Setup {
    pub store: Store,
    pub blobs: Blobs,
    pub rules: Rules,
}

pub struct Sessions {
    pub app: Arc<App>,
    pub rules: Rules,
    pub(super) store: Store,
    pub(super) blobs: Blobs,
    /// Cuts off the calls in progress when the server stops.
    pub(super) stopping: CancellationToken,
    /// Anyone can ask for a search through every session's token, so those take turns.
    pub(super) token_search: Mutex<()>,
    /// The caller of each sandbox that this server has started and not yet recorded.
    pub(super) unrecorded: parking_lot::Mutex<Vec<String>>,
    /// Held while the server ends its own sessions.
    pub(super) ending: Mutex<()>,
}

impl Sessions {
    pub fn new(app: Arc<App>, Setup { store, blobs, rules }: Setup) -> Arc<Self> {
        let (stopping, token_search, unrecorded, ending) = Default::default();
        Arc::new(Self { app, rules, store, blobs, stopping, token_search, unrecorded, ending })
    }

    pub(super) fn hosts(&self) -> &dyn Hosts {
        self.app.engine.session_hosts()
    }

    /// For an operation that gives no event.
    pub(super) async fn tell(&self, host: &str, id: &str, operation: Operation) -> Result<(), SessionError> {
        self.hosts().call(host, id, operation).finish().await.map(drop)
    }

    pub(super) async fn keep_until(&self, host: &str, id: &str, until: Millis) -> Result<(), SessionError> {
        let left = Duration::from_millis((until - now()).max(0) as u64);
        self.tell(host, id, Operation::SetLifetime(left + HOST_GRACE)).await
    }

    /// Does not wait for a host that may be dead.
    pub(super) async fn discard(&self, host: &str, id: &str) {
        if self.hosts().alive().iter().any(|alive| alive == host) {
            _ = self.tell(host, id, Operation::End).await;
        }
    }
}
