//! Batches, streams and the Piston, Judge0 and SandboxFusion APIs. Their real clients are in `clients/`, and x402 is in `localnet/`.

mod batches;
mod fusion;
mod judge0;
mod keys;
mod piston;
mod streams;
mod submissions;

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{Request, Response};

use crate::support::{Server, data_dir, shared, tollbox};

/// A data folder of one test's own, so that no other server sees its keys or runs its submissions.
struct DataDir(TempDir);

impl DataDir {
    fn new() -> Self {
        // Wait for the shared server, so that each toolchain's trial is already cached.
        shared();
        let folder = tempfile::tempdir().unwrap();
        symlink(data_dir().join("cache"), folder.path().join("cache")).unwrap();
        Self(folder)
    }

    fn serve(&self, flags: &[&str]) -> Server {
        let mut command = tollbox();
        command.args(["serve", "--cold", "--data-dir"]).arg(self.0.path()).args(flags);
        Server::of(command)
    }

    fn key(&self, flags: &[&str]) -> String {
        let made = tollbox().args(["keys", "create", "--data-dir"]).arg(self.0.path()).args(flags).output().unwrap();
        String::from_utf8(made.stdout).unwrap().trim().into()
    }
}

fn request(
    server: &Server,
    method: &str,
    path: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Response<impl BufRead + use<>> {
    let agent = ureq::Agent::from(ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build());
    let request = Request::builder().method(method).uri(format!("{}{path}", server.url));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    agent.run(request.body(body).unwrap()).unwrap().map(|body| BufReader::new(body.into_reader()))
}

/// The answer, with its HTTP status added as `http`.
fn get(server: &Server, path: &str) -> Value {
    let (head, mut answer) = server.send("GET", path, b"").into_parts();
    answer["http"] = head.status.as_u16().into();
    answer
}

fn balance(server: &Server, key: &str) -> String {
    get(server, &format!("/key/{key}/api/credits"))["data"]["balance"].as_str().unwrap().into()
}
