use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use tokio::sync::Semaphore;
use tollbox_pay::RateLimiter;

use super::answers::UnreadAnswers;
use super::quota::Quota;

/// Three of the largest answers.
const MIN_ANSWER_MEMORY: u64 = 192 << 20;
/// What loading a stored submission and showing it can take.
const STORED_READ_MEMORY: u64 = 256 << 20;

/// The operator's settings.
pub struct Rules {
    /// Where callers reach the server, if that is through a proxy.
    pub public_url: Option<String>,
    /// Web pages that may call, as `https://app.example`, or `*`.
    pub origins: Vec<String>,
    /// Names that a free server answers to, or `*`.
    pub hosts: Vec<String>,
    /// Proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed.
    pub proxies: Vec<IpNet>,
    /// Calls a minute for each caller.
    pub rate: Option<u32>,
    /// What the requests in hand may hold together.
    pub request_memory_mb: u32,
    pub connections: u32,
    /// How long a caller may send, or read, nothing.
    pub client_timeout: Duration,
}

impl Rules {
    /// For a server that one program has started for itself.
    pub fn for_own_use() -> Self {
        Self {
            public_url: None,
            origins: Vec::new(),
            hosts: Vec::new(),
            proxies: Vec::new(),
            rate: None,
            request_memory_mb: 1024,
            connections: 2048,
            client_timeout: Duration::from_secs(75),
        }
    }
}

pub struct Guard {
    pub(super) rules: Rules,
    /// The address that the server listens on.
    pub(super) address: SocketAddr,
    /// Whether a request must name this server in its `Host`.
    pub(super) checks_host: bool,
    pub(super) bodies: Arc<Quota>,
    pub(super) answers: Arc<UnreadAnswers>,
    pub(super) stored_reads: Semaphore,
    pub(super) rates: RateLimiter,
}

impl Guard {
    pub fn new(rules: Rules, address: SocketAddr, checks_host: bool) -> Arc<Self> {
        let memory = u64::from(rules.request_memory_mb) << 20;
        Arc::new(Self {
            rules,
            address,
            checks_host,
            bodies: Quota::new(memory),
            answers: UnreadAnswers::new(MIN_ANSWER_MEMORY.max(memory / 4 * 3)),
            stored_reads: Semaphore::new((memory / STORED_READ_MEMORY).max(1) as usize),
            rates: RateLimiter::default(),
        })
    }

    pub(super) fn is_proxy(&self, address: IpAddr) -> bool {
        self.rules.proxies.iter().any(|network| network.contains(&address))
    }
}
