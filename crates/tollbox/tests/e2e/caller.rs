//! A caller with headers of its own, and a server with stores of its own.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Server, data_dir, expect, shared, tollbox, with};

#[derive(Clone)]
pub struct Caller {
    pub url: String,
    pub headers: Vec<(String, String)>,
}

/// A data directory with stores of its own, and only the host's toolchains.
pub struct OwnStore(pub TempDir);

impl OwnStore {
    pub fn new() -> Self {
        shared();
        let directory = tempfile::tempdir().unwrap();
        symlink(std::path::absolute(data_dir()).unwrap().join("cache"), directory.path().join("cache")).unwrap();
        Self(directory)
    }

    /// Its `key` is the secret.
    pub fn new_key(&self, flags: &[&str]) -> Value {
        let mut command = tollbox();
        command.args(["keys", "create", "--json", "--data-dir"]).arg(self.0.path()).args(flags);
        serde_json::from_str(&expect(command, 0, "")).unwrap()
    }

    pub fn serve(&self, flags: &[&str]) -> Server {
        let mut command = tollbox();
        command.arg("serve").arg("--data-dir").arg(self.0.path()).args(flags);
        Server::of(command)
    }
}

impl Caller {
    pub fn of(server: &Server) -> Self {
        Self { url: server.url.clone(), headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { url: self.url.clone(), headers: [self.headers.clone(), vec![(name.into(), value.into())]].concat() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    pub fn bytes(&self, method: &str, path: &str, body: &[u8]) -> ureq::http::Response<Vec<u8>> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0);
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let reply = ureq::Agent::from(config.build()).run(request.body(body).unwrap()).unwrap();
        reply.map(|mut body| body.with_config().limit(u64::MAX).read_to_vec().unwrap())
    }

    /// The answer's `data`, or its error, with the HTTP status added as `http`.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Value {
        let (head, body) = self.bytes(method, path, body).into_parts();
        let answer: Value = serde_json::from_slice(&body).unwrap();
        with(answer.get("data").unwrap_or(&answer).clone(), json!({ "http": head.status.as_u16() }))
    }
}
