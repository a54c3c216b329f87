//! What the queue adds, how workers add up, and what a job costs each shared part.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde::Deserialize;

use crate::common::{TOLLBOX, family, stop};
use crate::contenders::{Bench, Server};
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, percentile};

const CALLERS: usize = 16;

/// Workers, with a NATS and a PostgreSQL of their own.
struct Cluster<'a> {
    bench: &'a Bench,
    workers: Vec<Child>,
    services: Child,
    endpoints: Endpoints,
}

#[derive(Deserialize)]
struct Endpoints {
    gateway: String,
    workers: Vec<String>,
    database: String,
    pids: Pids,
}

#[derive(Deserialize)]
struct Pids {
    broker: u32,
    database: u32,
}

impl<'a> Cluster<'a> {
    fn start(bench: &'a Bench, workers: usize, flags: &[&str]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../localnet/services.js");
        let mut services =
            Command::new("node").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let endpoints: Endpoints =
            serde_json::from_str(&first_line(&mut services)).expect("needs nats-server and postgresql");
        let start = |url: &String| {
            let mut worker = tollbox(bench, "worker").args(["--queue-url", url]).args(flags).spawn().unwrap();
            assert!(first_line(&mut worker).contains("taking jobs"));
            worker
        };
        Self { bench, workers: endpoints.workers[..workers].iter().map(start).collect(), services, endpoints }
    }

    fn gateway(&self, flags: &[&str]) -> Server {
        let mut command = tollbox(self.bench, "serve");
        command.args(["--queue-url", &self.endpoints.gateway, "--database-url", &self.endpoints.database]).args(flags);
        Server::start(command)
    }

    fn wal_bytes(&self) -> f64 {
        let asked = ["-Atc", "SELECT pg_current_wal_insert_lsn() - '0/0'"];
        stdout_of(Command::new("psql").arg(&self.endpoints.database).args(asked)).parse().unwrap()
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        self.workers.iter_mut().for_each(stop);
        // Waiting for the services closes their input, which ends them.
        _ = self.services.wait();
    }
}

pub fn cluster(bench: &Bench) {
    let cluster = Cluster::start(bench, 1, &[]);
    added_time(bench, &cluster);
    costs(bench, &cluster);
    drop(cluster);
    scaling(bench);
}

fn added_time(bench: &Bench, cluster: &Cluster) {
    let gateway = cluster.gateway(&[]);
    let hello = |server: &Server, number| call(bench, server, "", "print(1)", number);
    let samples = measure::latency(200, &[&|number| hello(&gateway, number), &|number| hello(&bench.server, number)]);
    let [queued, direct] = [0, 1].map(|contender| percentile(&samples.0[contender], 50));
    let (added, target) = (queued - direct, AtMost(2.0).judge(queued - direct));
    println!(
        "| Through a gateway, against one machine | {queued:.2} ms | {direct:.2} ms | **{added:+.2} ms** | {target} | |"
    );
}

fn costs(bench: &Bench, cluster: &Cluster) {
    let Endpoints { database, pids, .. } = &cluster.endpoints;
    let key = stdout_of(tollbox(bench, "keys").args(["create", "--balance", "1000000", "--database-url", database]));
    for (kind, flags) in [("free call", &[][..]), ("call on a key", &["--require-key"])] {
        let (gateway, jobs) = (cluster.gateway(flags), 150 * bench.options.seconds as usize);
        let run = |jobs: usize| {
            let share = || (0..jobs / CALLERS).for_each(|number| call(bench, &gateway, &key, "print(1)", number));
            measure::in_parallel(CALLERS, share);
            (jobs / CALLERS * CALLERS) as f64
        };
        let spent = || [gateway.serving.pid(), pids.broker, pids.database].map(cpu_microseconds);
        run(10 * CALLERS);
        let (log_before, before, done, after) = (cluster.wal_bytes(), spent(), run(jobs), spent());
        let parts = ["gateway", "NATS", "PostgreSQL"].into_iter().take(2 + flags.len());
        for (part, spent) in parts.zip(after.iter().zip(before).map(|(after, before)| after - before)) {
            println!("| CPU time of a {kind}: {part} | {:.0} µs | | | | |", spent / done);
        }
        if !flags.is_empty() {
            let written = (cluster.wal_bytes() - log_before) / done;
            println!("| PostgreSQL's log, for a {kind} | {written:.0} bytes | | | | |");
        }
    }
}

fn scaling(bench: &Bench) {
    let clusters = [8, 1].map(|workers| Cluster::start(bench, workers, &["--slots", "1"]));
    let [eight, one] = clusters.each_ref().map(|cluster| cluster.gateway(&[]));
    let nap = |gateway: &Server, number| call(bench, gateway, "", "import time; time.sleep(0.1); print(1)", number);
    measure::throughput(bench.options.seconds, CALLERS, &[&|number| nap(&eight, number), &|number| nap(&one, number)])
        .report("Jobs that sleep 100 ms: eight workers, against one", "/s", AtLeast(7.2));
}

fn call(bench: &Bench, server: &Server, key: &str, code: &str, number: usize) {
    let (job, bearer) = (bench.python_job(&format!("{code}  # {number}")), format!("Bearer {key}"));
    let headers = [("authorization", &*bearer)];
    let answer = server.send("/api/code/execute", &headers[..usize::from(!key.is_empty())], &job).into_body();
    assert_eq!(answer["stdout"], "1\n", "{answer}");
}

fn tollbox(bench: &Bench, action: &str) -> Command {
    let mut command = Command::new(TOLLBOX);
    command.args([action, "--log-level", "warn", "--data-dir"]).arg(&bench.options.data_dir).stdout(Stdio::piped());
    command
}

fn stdout_of(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap().trim().into()
}

/// The CPU time of a process and its descendants, living and dead.
fn cpu_microseconds(pid: u32) -> f64 {
    let ticks = |stat: String| {
        // After the name come the state and ten more fields, and then four times in hundredths of a second.
        let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4);
        times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    family(pid).into_iter().flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/stat"))).map(ticks).sum::<f64>()
        * 1e4
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.take().unwrap()).lines().next().and_then(Result::ok).unwrap_or_default()
}
