//! What one sandbox hands on to a later one holds no trace of its job.

use std::time::Duration;
use std::{fs, process};

use tokio::time::sleep;
use tollbox_sandbox::{Exit, Job, Launch, Limits};

use crate::fixture::{Fixture, LIMITS, cgroup_name, cgroups_named, eventually, fixtures, marked};

/// A number that no other network namespace has had. Before Linux 5.14 there is none.
const PRINT_NETWORK: &str = "print(socket.socket().getsockopt(socket.SOL_SOCKET, 71, 8).hex())";
const UDP: &str = "socket.socket(type=socket.SOCK_DGRAM)";
const UDP6: &str = "socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)";

/// Whether one of the next few jobs gets the network namespace of a job that ran `code`.
async fn network_is_handed_on(fixture: &Fixture, code: &str) -> bool {
    let used = fixture.prints(&format!("{code}\n{PRINT_NETWORK}")).await;
    for _ in 0..4 {
        if fixture.prints(PRINT_NETWORK).await == used {
            return true;
        }
    }
    false
}

#[tokio::test]
async fn a_network_is_handed_on_only_if_its_job_left_no_trace() {
    let [_, fixture, _] = fixtures().await;
    assert!(network_is_handed_on(&fixture, "").await);
    // Asks for the flow label 7, which lingers after its socket.
    let flow_label = r"setsockopt(41, 32, bytes(15) + b'\1\0\0\0\7\0\xff\1' + bytes(9))";
    for trace in [
        "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname()); s.accept()",
        &format!("{UDP}.sendto(b'x', ('127.0.0.1', 9))"),
        // The rest send nothing. The first counts a failure, and the second caches a route.
        &format!(
            "s = {UDP}; s.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1); s.connect_ex(('<broadcast>', 9))"
        ),
        &format!("{UDP6}.connect(('::1', 9))"),
        &format!("{UDP6}.{flow_label}"),
    ] {
        assert!(!network_is_handed_on(&fixture, trace).await, "{trace}");
    }
}

/// Runs `code`, and returns the name of its cgroup with its exit.
async fn in_cgroup(fixture: &Fixture, code: &str, limits: Limits) -> (String, Exit) {
    let (marker, seen) = (format!("600.9{}", process::id()), fixture.shared.path().join("seen"));
    let mut job = fixture.job(&format!("while not os.path.exists('/shared/seen'): time.sleep(0.01)\n{code}"));
    if let Launch::Command(command) = &mut job.launch {
        command.argv.push(marker.clone());
    }
    let look = async {
        let name = cgroup_name(&eventually(|| marked(&marker).pop()).await);
        fs::write(&seen, "").map(|()| name).unwrap()
    };
    let (exit, name) = tokio::join!(fixture.run(Job { limits, ..job }), look);
    fs::remove_file(seen).unwrap();
    // For the cleanup thread.
    sleep(Duration::from_millis(100)).await;
    (name, exit)
}

/// The exit of the first of the next few jobs to get the cgroup of a job that ran `code`.
async fn next_in_cgroup(fixture: &Fixture, code: &str) -> Option<Exit> {
    let (used, _) = in_cgroup(fixture, code, Limits { memory_bytes: 96 << 20, tasks: 4, ..LIMITS }).await;
    for _ in 0..3 {
        match in_cgroup(fixture, "", LIMITS).await {
            (name, exit) if name == used => return Some(exit),
            _ => {}
        }
    }
    None
}

#[tokio::test]
async fn a_cgroup_is_handed_on_only_if_its_job_left_no_trace() {
    let [fixture, ..] = fixtures().await;
    let (name, _) = in_cgroup(&fixture, "", LIMITS).await;
    let peaks = cgroups_named(name.split('/').next().unwrap()).into_iter().map(|tree| tree.join("memory.peak"));
    // Before Linux 6.12, cgroup v2 cannot forget a peak.
    let has_fixed_peak = peaks.flat_map(fs::metadata).any(|peak| peak.permissions().readonly());
    let mut next = None;
    // A busy machine can take longer than that.
    for _ in 0..if has_fixed_peak { 1 } else { 20 } {
        next = next_in_cgroup(&fixture, "data = b'a' * (64 << 20)\nwhile time.process_time() < 1: pass").await;
        if next.is_some() {
            break;
        }
    }
    let Some(next) = next else { return assert!(has_fixed_peak) };
    assert!(next.peak_memory_bytes < 32 << 20 && next.cpu_time < Duration::from_secs(1), "{next:?}");

    let uncached = fs::File::create(fixture.shared.path().join("uncached")).unwrap();
    uncached.set_len(8 << 20).unwrap();
    for trace in [
        "data = b'a' * (200 << 20)",
        "[subprocess.Popen(['/bin/sleep', '9']) for _ in range(9)]",
        "open('/shared/uncached', 'rb').read()",
    ] {
        assert!(next_in_cgroup(&fixture, trace).await.is_none(), "{trace}");
    }
}
