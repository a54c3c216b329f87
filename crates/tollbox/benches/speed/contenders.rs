//! The server under test.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Installed, Store, find_on_host};

use crate::bare::Bare;
use crate::common::{Serving, TOLLBOX, from_caller};
use crate::options::Options;

pub struct Bench {
    pub options: Options,
    pub server: Server,
}

impl Bench {
    pub fn start(mut options: Options) -> Self {
        options.dataset = options.dataset.as_deref().map(from_caller);
        options.data_dir = from_caller(&options.data_dir);
        Self { server: Server::free(&options.data_dir), options }
    }

    /// The language's default toolchain, which is the one that the server runs.
    pub fn bare(&self, language: &str) -> Option<Bare> {
        let catalogue = Catalogue::load(&self.options.data_dir.join("catalogue")).unwrap();
        let known = catalogue.find(language).unwrap();
        let installed = Installed::read(&Store::at(&self.options.data_dir)).unwrap().toolchains(known);
        let bare = installed.into_iter().chain(find_on_host(known)).next().map(|toolchain| Bare::new(&toolchain));
        if bare.is_none() {
            eprintln!("{language} is not installed, so its rows are left out");
        }
        bare
    }

    pub fn python_job(&self, code: &str) -> Value {
        json!({ "language": "python", "code": code })
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        self.server.send(path, &[], &body).into_body()
    }
}

pub struct Server {
    pub serving: Serving,
    agent: ureq::Agent,
}

impl Server {
    pub fn free(data_dir: &Path) -> Self {
        let mut command = Command::new(TOLLBOX);
        command.args(["serve", "--data-dir"]).arg(data_dir).stderr(Stdio::null());
        Self::start(command)
    }

    pub fn start(mut command: Command) -> Self {
        let serving = Serving::start(&mut command);
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        Self { serving, agent: agent.max_idle_connections_per_host(64).max_idle_connections(64).build().into() }
    }

    pub fn delete(&self, path: &str) {
        let mut reply = self.agent.delete(format!("{}{path}", self.serving.url)).call().unwrap();
        assert!(reply.status() == 200 && reply.body_mut().read_to_vec().is_ok());
    }

    pub fn send(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> ureq::http::Response<Value> {
        let request = self.agent.post(format!("{}{path}", self.serving.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let read = |mut body: ureq::Body| body.with_config().limit(u64::MAX).read_to_vec().unwrap();
        request.send(body.to_string()).unwrap().map(|body| serde_json::from_slice(&read(body)).unwrap())
    }
}
