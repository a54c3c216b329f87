//! The server under load, and its callers.

use std::net::IpAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{Serving, TOLLBOX};
use crate::soak::Soak;

pub const EXECUTE: &str = "/api/code/execute";
/// The memory of the smallest machine that we support.
pub const CAP_MB: u64 = 1024;

pub struct Server(pub Serving);

#[derive(Clone)]
pub struct Caller {
    client: reqwest::Client,
    url: String,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// 0 if there was no answer.
    pub status: u16,
    pub body: Value,
    pub time: Duration,
}

impl Server {
    pub fn start(soak: &Soak, flags: &[&str]) -> Self {
        Self::of(Command::new(TOLLBOX), soak, flags)
    }

    /// `command` becomes the binary, with the arguments that are added to it.
    pub fn of(mut command: Command, soak: &Soak, flags: &[&str]) -> Self {
        command.args(["serve", "--log-level=warn", "--data-dir"]).arg(&soak.data_dir);
        Self(Serving::start(command.args(flags)))
    }

    /// Each number is another loopback address, and so another caller.
    pub fn caller(&self, number: u8) -> Caller {
        let client = reqwest::Client::builder().no_proxy().local_address(IpAddr::from([127, 0, 0, number]));
        Caller { client: client.timeout(Duration::from_secs(300)).build().unwrap(), url: self.0.url.clone() }
    }
}

impl Caller {
    pub fn request(&self, path: &str, body: impl Into<reqwest::Body>) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).body(body)
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(path, body.to_string())).await
    }

    pub async fn health(&self) -> Reply {
        Reply::to(self.client.get(format!("{}/health", self.url))).await
    }
}

impl Reply {
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let started = Instant::now();
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => return Self { body: format!("{error:?}").into(), ..Self::default() },
        };
        let status = response.status().as_u16();
        Self { status, body: response.json().await.unwrap_or_default(), time: started.elapsed() }
    }
}
