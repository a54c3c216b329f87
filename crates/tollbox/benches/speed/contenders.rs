//! The server under test.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Store, find_on_host};

use crate::Options;
use crate::bare::Bare;

pub struct Bench {
    pub options: Options,
    pub server: Server,
}

impl Bench {
    pub fn start(mut options: Options) -> Self {
        // Cargo starts a benchmark in its crate's folder; paths are the caller's.
        let caller = env::var_os("PWD").unwrap_or_default();
        options.dataset = options.dataset.map(|path| Path::new(&caller).join(path));
        options.data_dir = Path::new(&caller).join(&options.data_dir);
        Self { server: Server::free(&options.data_dir), options }
    }

    /// The language's default toolchain, which is the one that the server runs.
    pub fn bare(&self, language: &str) -> Option<Bare> {
        let catalogue = Catalogue::load(&self.options.data_dir.join("catalogue")).unwrap();
        let known = catalogue.find(language).unwrap();
        let installed = Store::at(&self.options.data_dir).read().unwrap().toolchains(known);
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
    pub process: Child,
    pub url: String,
    agent: ureq::Agent,
}

impl Server {
    pub fn free(data_dir: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tollbox"));
        command.args(["serve", "--data-dir"]).arg(data_dir).stderr(Stdio::null());
        Self::start(command)
    }

    /// Runs a `serve` command on a free port.
    pub fn start(mut command: Command) -> Self {
        let mut process = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut words =
            BufReader::new(process.stdout.take().unwrap()).split(b' ').flatten().flat_map(String::from_utf8);
        let url = words.find(|word| word.starts_with("http://")).expect("the server did not start").replace(',', "");
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        Self { process, url, agent: agent.max_idle_connections_per_host(64).max_idle_connections(64).build().into() }
    }

    pub fn send(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> ureq::http::Response<Value> {
        let request = self.agent.post(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let read = |mut body: ureq::Body| body.with_config().limit(u64::MAX).read_to_vec().unwrap();
        request.send(body.to_string()).unwrap().map(|body| serde_json::from_slice(&read(body)).unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        _ = self.process.wait();
    }
}
