//! What charging costs, on the local chain that `scripts/localnet` installs.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::common::TOLLBOX;
use crate::contenders::{Bench, Server};
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, ROUNDS, Samples, milliseconds, percentile};

const EXECUTE: &str = "/api/code/execute";
/// A paid call is reserved, stored and settled, each durably.
const FLUSHES: usize = 3;

/// A server that charges, with its chain, facilitator and buyer.
struct PaidServer {
    server: Server,
    signer: Child,
    signatures: Lines<BufReader<ChildStdout>>,
    directory: TempDir,
}

impl PaidServer {
    /// `command` is the binary, or something that runs it.
    fn open(mut command: Command) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../localnet/signer.js");
        let mut signer = Command::new("node").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut signatures = BufReader::new(signer.stdout.take().unwrap()).lines();
        let flags = signatures.next().expect("the local chain did not start; run scripts/localnet").unwrap();
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        command.arg("serve").args(flags.split(' ')).arg("--data-dir").arg(directory.path()).stderr(Stdio::null());
        Self { server: Server::start(command), signer, signatures, directory }
    }

    /// A free server with the same toolchains, which the benchmark's own may not have.
    fn free_server(&self) -> Server {
        Server::free(self.directory.path())
    }

    fn sign(&mut self, challenge: &str) -> String {
        writeln!(self.signer.stdin.as_ref().unwrap(), "{challenge}").unwrap();
        self.signatures.next().unwrap().unwrap()
    }
}

impl Drop for PaidServer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.signer.wait();
    }
}

pub fn challenges(bench: &Bench) {
    let mut on_one_core = Command::new("taskset");
    on_one_core.args(["--cpu-list", "0", TOLLBOX]);
    let paid_server = PaidServer::open(on_one_core);
    let (address, body) =
        (paid_server.server.serving.url.trim_start_matches("http://"), bench.python_job("print(1)").to_string());
    let unpaid = format!("POST {EXECUTE} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let health = format!("GET /health HTTP/1.1\r\nHost: {address}\r\n\r\n");
    let round = Duration::from_secs(bench.options.seconds) / ROUNDS as u32;
    let rounds = (0..ROUNDS).map(|_| (flood(address, &unpaid, "402", round), flood(address, &health, "200", round)));
    let (challenges, healths) = rounds.unzip();
    Samples(vec![challenges, healths]).report("402s on one core, against `/health`", "/s", AtLeast(0.25));
}

/// Returns the answers per second. The client parses nothing, so that the server is the limit.
fn flood(address: &str, request: &str, status: &str, time: Duration) -> f64 {
    let mut connections: Vec<_> = (0..64).map(|_| TcpStream::connect(address).unwrap()).collect();
    let mut answer = Vec::new();
    connections[0].write_all(request.as_bytes()).unwrap();
    while !answer.ends_with(b"}") {
        let mut piece = [0; 1 << 16];
        let length = connections[0].read(&mut piece).unwrap();
        assert!(length > 0);
        answer.extend(&piece[..length]);
    }
    let (started, mut answers, first_line) = (Instant::now(), 0, format!("HTTP/1.1 {status}"));
    connections.iter_mut().for_each(|connection| connection.write_all(request.as_bytes()).unwrap());
    while started.elapsed() < time {
        for connection in &mut connections {
            connection.read_exact(&mut answer).unwrap();
            assert!(answer.starts_with(first_line.as_bytes()));
            connection.write_all(request.as_bytes()).unwrap();
            answers += 1;
        }
    }
    f64::from(answers) / started.elapsed().as_secs_f64()
}

pub fn paid_call(bench: &Bench) {
    let mut paid_server = PaidServer::open(Command::new(TOLLBOX));
    let header = |reply: &ureq::http::Response<_>, name| reply.headers()[name].to_str().unwrap().to_owned();
    let challenge = header(&paid_server.server.send(EXECUTE, &[], &bench.python_job("")), "payment-required");
    let free_server = paid_server.free_server();
    let mut probe = tempfile::tempfile_in(paid_server.directory.path()).unwrap();
    let [mut added, mut facilitator, mut flushes] = [const { Vec::new() }; 3];
    for number in 0..200 {
        let (job, payment) = (bench.python_job(&format!("print(1)  # {number}")), paid_server.sign(&challenge));
        let mut timing = String::new();
        let [paid, free] = [&paid_server.server, &free_server].map(|server| {
            std::thread::sleep(measure::PAUSE);
            milliseconds(|| {
                let reply = server.send(EXECUTE, &[("payment-signature", &payment)], &job);
                assert_eq!(reply.body()["stdout"], "1\n");
                timing.extend(reply.headers().contains_key("server-timing").then(|| header(&reply, "server-timing")));
            })
        });
        let waited: f64 = timing.split(['=', ',']).nth(1).unwrap().parse().unwrap();
        added.push(paid - waited - free);
        facilitator.push(waited);
        let flush = |_| probe.write_all(&[0; 4096]).and_then(|()| probe.sync_data()).unwrap();
        flushes.push(milliseconds(|| (0..FLUSHES).for_each(flush)));
    }
    let [added, facilitator, flushes] = [added, facilitator, flushes].map(|samples| percentile(&samples, 50));
    let own = added - flushes;
    println!("| A paid call: our own time, beyond a free call's | {own:.1} ms | | | {} | |", AtMost(5.0).judge(own));
    println!("| A paid call: {FLUSHES} disk flushes | {flushes:.1} ms | | | | |");
    println!("| A paid call: the local facilitator | {facilitator:.1} ms | | | | |");
}

pub fn key_calls(bench: &Bench) {
    let paid_server = PaidServer::open(Command::new(TOLLBOX));
    let mut create = Command::new(TOLLBOX);
    let key = create
        .args(["keys", "create", "--balance", "1000000", "--data-dir"])
        .arg(paid_server.directory.path())
        .output();
    let bearer = format!("Bearer {}", String::from_utf8(key.unwrap().stdout).unwrap().trim());
    let call = |server: &Server, number| {
        let job = bench.python_job(&format!("print(1)  # {number}"));
        assert_eq!(server.send(EXECUTE, &[("authorization", &bearer)], &job).body()["stdout"], "1\n");
    };
    let free_server = paid_server.free_server();
    let (on_key, free) = (|number| call(&paid_server.server, number), |number| call(&free_server, number));
    let samples = measure::throughput(bench.options.seconds, 16, &[&on_key, &free]);
    samples.report("Calls on a key, against free ones, 16 callers", "/s", AtLeast(0.8));
}
