//! What one sandbox hands on to a later one holds no trace of its job.

use crate::fixture::{Fixture, fixtures};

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
