//! What the benchmark and the soak share: a server's process, and its descendants.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

pub const TOLLBOX: &str = env!("CARGO_BIN_EXE_tollbox");

/// Stopped when dropped.
pub struct Serving {
    process: Child,
    pub url: String,
}

impl Serving {
    /// Runs a `serve` command on a free port, and waits until it has tried its toolchains.
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.arg("--listen=127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let greeting = lines.next().filter(|_| lines.any(|line| line.starts_with("Languages: "))).unwrap_or_default();
        let url = greeting.split([' ', ',']).find(|word| word.starts_with("http://"));
        Self { process, url: url.expect("the server did not start").into() }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        stop(&mut self.process);
    }
}

pub fn stop(child: &mut Child) {
    _ = kill_process(Pid::from_child(child), Signal::TERM);
    _ = child.wait();
}

/// Cargo starts a benchmark in its crate's folder, and paths are the caller's.
pub fn from_caller(path: &Path) -> PathBuf {
    Path::new(&env::var_os("PWD").unwrap_or_default()).join(path)
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse).collect()
}

/// A process and all its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    children(pid).into_iter().flat_map(family).chain([pid]).collect()
}

/// The sum of these fields of `smaps_rollup`, over a family.
pub fn memory_mib(pid: u32, fields: &[&str]) -> f64 {
    let rollups = family(pid).into_iter().flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")));
    let kib = |line: &str| {
        let (_, size) = line.split_once(':').filter(|(name, _)| fields.contains(name))?;
        size.split_whitespace().next()?.parse::<f64>().ok()
    };
    rollups.map(|rollup| rollup.lines().filter_map(kib).sum::<f64>()).sum::<f64>() / 1024.0
}
