//! What a session costs to open, to call and to keep.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::contenders::{Bench, Server};
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, CALLERS, Contender, ROUNDS, Samples};

const IDLE_SESSIONS: usize = 500;
/// The kernel frees namespaces and cgroups a while after their last process.
const SETTLE: Duration = Duration::from_secs(3);

/// Returns the session's path, after its first cell.
fn open(server: &Server) -> String {
    let opened = server.send("/api/sessions", &[], &json!({ "ttlSeconds": 3600 })).into_body();
    let path = format!("/api/sessions/{}", opened["data"]["id"].as_str().unwrap_or_else(|| panic!("{opened}")));
    add(server, &path, 1);
    path
}

fn add(server: &Server, session: &str, number: usize) {
    let answer = server.send(&format!("{session}/run"), &[], &json!({ "code": format!("1 + {number}") })).into_body();
    assert_eq!(answer["data"]["value"], (1 + number).to_string());
}

pub fn cells(bench: &Bench) {
    let (server, bare) = (&bench.server, bench.bare("python").unwrap());
    let start: Contender = &|_| _ = bare.run("python3 main.py", &[("main.py", "1 + 1")]);
    let samples = measure::latency(200, &[&|_| server.delete(&open(server)), start]);
    samples.report("A session: create, first `1 + 1` and delete, against one bare start", "ms", AtMost(1.0));
    let session = open(server);
    let samples = measure::latency(200, &[&|number| add(server, &session, number), start]);
    samples.report("A later cell, against one bare start", "ms", AtMost(0.15));
    server.delete(&session);
}

/// Rounds with and without the sessions alternate, on one server.
pub fn idle(bench: &Bench) {
    let server = &bench.server;
    let job: Contender = &|number| {
        assert_eq!(
            bench.post("/api/code/execute", bench.python_job(&format!("print(1)  # {number}")))["stdout"],
            "1\n"
        );
    };
    let (mut latency, mut rate, mut each_mib) = (vec![Vec::new(); 2], vec![Vec::new(); 2], Vec::new());
    let mut measure_into = |index: usize| {
        latency[index].extend(measure::latency(60, &[job]).0.remove(0));
        rate[index]
            .extend(measure::throughput(bench.options.seconds.div_ceil(ROUNDS as u64), CALLERS, &[job]).0.remove(0));
    };
    server.delete(&open(server));
    for _ in 0..ROUNDS {
        thread::sleep(SETTLE);
        measure_into(1);
        let before = used_mib();
        let sessions = Vec::from_iter((0..IDLE_SESSIONS).map(|_| open(server)));
        thread::sleep(SETTLE);
        each_mib.push((used_mib() - before) / IDLE_SESSIONS as f64);
        measure_into(0);
        sessions.iter().for_each(|session| server.delete(session));
    }
    let mib = measure::percentile(&each_mib, 50);
    println!(
        "| The machine's memory for each idle Python session | {mib:.1} MiB | | | {} | |",
        AtMost(15.0).judge(mib)
    );
    Samples(latency).report("Python `print(1)` beside 500 idle sessions, against none", "ms", AtMost(1.1));
    Samples(rate).report("The same with four callers", "/s", AtLeast(0.909));
}

/// What programs, files in memory and the kernel hold.
fn used_mib() -> f64 {
    let info = fs::read_to_string("/proc/meminfo").unwrap();
    let kib = |name: &str| -> f64 {
        info.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok()).unwrap()
    };
    ["AnonPages", "Shmem", "Slab", "KernelStack", "PageTables", "Percpu"].map(kib).iter().sum::<f64>() / 1024.0
}
