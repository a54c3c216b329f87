//! The three ways to run a program.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::Options;

pub struct Bench {
    pub options: Options,
    pub server: Server,
    /// The very interpreter that the server runs.
    pub python: String,
}

impl Bench {
    pub fn start(mut options: Options) -> Self {
        // Cargo starts a benchmark in its crate's folder; paths are the caller's.
        let caller = env::var_os("PWD").unwrap_or_default();
        options.dataset = options.dataset.map(|path| Path::new(&caller).join(path));
        let mut command = Command::new(env!("CARGO_BIN_EXE_tollbox"));
        command.args(["serve", "--data-dir"]).arg(Path::new(&caller).join(&options.data_dir));
        let mut bench = Self { options, server: Server::start(command), python: String::new() };
        let answer = bench.post("/api/code/execute", bench.python_job("import sys; print(sys.executable)"));
        bench.python = answer["stdout"].as_str().unwrap().trim().into();
        eprintln!("Python {} at {}", answer["version"], bench.python);
        bench
    }

    pub fn python_job(&self, code: &str) -> Value {
        json!({ "language": "python", "version": self.options.python, "code": code })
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

/// Saves `files` in a new folder, runs `argv` there with an empty environment, and gives its output.
pub fn bare(argv: &[&str], files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let output =
        Command::new(argv[0]).args(&argv[1..]).env_clear().current_dir(&folder).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{argv:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The same in new namespaces, with no cgroup or seccomp filter.
pub fn bubblewrap(argv: &[&str], files: &[(&str, &str)]) -> String {
    let sandbox = ["/usr/bin/bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--tmpfs", "/tmp"];
    bare(&[&sandbox, argv].concat(), files)
}
