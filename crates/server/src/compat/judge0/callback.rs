//! Tells a caller's server of a result. This is the only request that a caller can make us send.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::header;
use bytes::Bytes;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use tokio::sync::Semaphore;

pub const TRIES: u32 = 3;
pub const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_IN_FLIGHT: usize = 128;
const MAX_URL_BYTES: usize = 4096;

/// Where callbacks may go, written `HOST` for the usual port or `HOST:PORT`.
#[derive(Clone, Debug)]
pub struct CallbackHost {
    host: String,
    port: Option<u16>,
}

pub struct Callbacks {
    hosts: Vec<CallbackHost>,
    /// Only if there are hosts, since it takes time and memory to load the certificates.
    client: Option<Client>,
    sending: Arc<Semaphore>,
}

impl FromStr for CallbackHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let fault = "a callback host is HOST or HOST:PORT, such as grader.example.com:8443";
        let text = Some(text.trim()).filter(|text| !text.contains(['/', '\\', '@', '*', '?', '#'])).ok_or(fault)?;
        // A URL forgets a port that is its scheme's usual one, and no port is both of these schemes'.
        let [plain, secure] = ["http", "https"].map(|scheme| Url::parse(&format!("{scheme}://{text}")).or(Err(fault)));
        let plain = plain?;
        Ok(Self { host: plain.host_str().ok_or(fault)?.into(), port: plain.port().or(secure?.port()) })
    }
}

impl Callbacks {
    pub fn new(hosts: Vec<CallbackHost>) -> Result<Self, reqwest::Error> {
        let agent = concat!("tollbox/", env!("CARGO_PKG_VERSION"));
        let client = || Client::builder().user_agent(agent).redirect(Policy::none()).timeout(TIMEOUT).build();
        let client = (!hosts.is_empty()).then(client).transpose()?;
        Ok(Self { hosts, client, sending: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) })
    }

    pub fn are_on(&self) -> bool {
        self.client.is_some()
    }

    /// The URL that is checked is the one that is used, so no second reading of it can find another host.
    pub fn allowed(&self, url: &str) -> Result<Url, &'static str> {
        if !self.are_on() {
            return Err("setting callback is not allowed");
        }
        let url = Some(url).filter(|url| url.len() <= MAX_URL_BYTES).and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or("is not an http or https URL")?;
        let is_listed = |CallbackHost { host, port }: &CallbackHost| {
            url.host_str() == Some(host)
                && if port.is_some() { url.port_or_known_default() } else { url.port() } == *port
        };
        let unlisted =
            "setting callback is not allowed for this host and port; the operator lists them with --callback-host";
        if self.hosts.iter().any(is_listed) { Ok(url) } else { Err(unlisted) }
    }

    /// Returns once sending has begun. The host is checked again: the list may have changed with a restart.
    pub async fn send(&self, url: &str, body: Bytes) {
        let (Some(client), Ok(url)) = (self.client.clone(), self.allowed(url)) else { return };
        let permit = self.sending.clone().acquire_owned().await;
        tokio::spawn(async move {
            let _permit = permit;
            for attempt in 0..TRIES {
                tokio::time::sleep(RETRY_DELAY * attempt).await;
                let request = client.put(url.clone()).header(header::CONTENT_TYPE, "application/json");
                if request.body(body.clone()).send().await.is_ok_and(|reply| !reply.status().is_server_error()) {
                    return;
                }
            }
            tracing::warn!(host = url.host_str(), "a callback was not accepted");
        });
    }
}

#[test]
fn only_a_listed_host_and_port_is_allowed() {
    let hosts = ["Grader.test", "other.test:8443", "plain.test:80"].map(|host| host.parse().unwrap());
    let callbacks = Callbacks::new(hosts.into()).unwrap();
    for url in ["http://grader.test/a?b", "https://GRADER.test:443", "https://other.test:8443", "http://plain.test"] {
        assert!(callbacks.allowed(url).is_ok(), "{url}");
    }
    for url in [
        "http://grader.test:22",
        "http://other.test",
        "https://plain.test",
        "http://grader.test@else.test",
        r"http://else.test\@grader.test",
        "http://grader.test.else.test",
        "http://sub.grader.test",
        "ftp://grader.test",
    ] {
        assert!(callbacks.allowed(url).is_err(), "{url}");
    }
    assert!(["https://a.test", "*.a.test", ""].iter().all(|host| host.parse::<CallbackHost>().is_err()));
}
