//! What a request costs the server and its parsing processes. Sandboxes are left out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::common::Serving;

const SAMPLE_EVERY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Cost {
    pub cpu: Duration,
    pub peak_mib: u64,
    pub slowest_health: Duration,
}

pub async fn cost_of<T>(server: &Serving, work: impl Future<Output = T>) -> (T, Cost) {
    let (pid, address) = (server.pid(), server.url.replace("http://", ""));
    // This resets the kernel's own high-water mark, which misses no spike between samples.
    fs::write(format!("/proc/{pid}/clear_refs"), "5").unwrap();
    let (before, (stop, stopped)) = (cpu(pid), mpsc::channel::<()>());
    let sampler = thread::spawn(move || {
        let (mut parsers_mib, mut slowest_health) = (0, Duration::ZERO);
        while stopped.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
            parsers_mib = parsers_mib.max(parsers(pid).map(|parser| status_mib(parser, "RssAnon:")).sum());
            slowest_health = slowest_health.max(time_health(&address));
        }
        (parsers_mib, slowest_health)
    });
    let result = work.await;
    drop(stop);
    let (parsers_mib, slowest_health) = sampler.join().unwrap();
    let peak_mib = status_mib(pid, "VmHWM:") + parsers_mib;
    (result, Cost { cpu: cpu(pid).saturating_sub(before), peak_mib, slowest_health })
}

fn time_health(address: &str) -> Duration {
    let (started, mut answer) = (Instant::now(), String::new());
    let exchange = TcpStream::connect(address).and_then(|mut connection| {
        connection.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
        connection.read_to_string(&mut answer)
    });
    if exchange.is_ok() && answer.starts_with("HTTP/1.1 200") { started.elapsed() } else { Duration::MAX }
}

fn parsers(server: u32) -> impl Iterator<Item = u32> {
    let command = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    crate::common::children(server).into_iter().filter(move |pid| command(pid).contains("internal-analyze"))
}

fn status_mib(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(0u64) >> 10
}

/// User and system time. The server's own includes the parsers that it has reaped.
fn cpu(server: u32) -> Duration {
    let ticks = |pid: u32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let fields = stat.rsplit(')').next().unwrap().split_whitespace();
        fields.skip(11).take(4).flat_map(str::parse::<u64>).sum::<u64>()
    };
    Duration::from_millis(10 * parsers(server).chain([server]).map(ticks).sum::<u64>())
}
