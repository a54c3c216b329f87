//! The log and the metrics.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Server, assert_has, eventually, execute_request, read_until_closed, shared, tollbox};

fn logged(flags: &[&str]) -> (Server, impl Fn() -> String) {
    shared();
    let (log, mut command) = (tempfile::NamedTempFile::new().unwrap(), tollbox());
    command.args(["serve", "--log-level=debug", "--log-format=json"]).args(flags).stderr(log.reopen().unwrap());
    (Server::of(command), move || fs::read_to_string(log.path()).unwrap())
}

fn line_with(log: impl Fn() -> String, text: &str) -> Value {
    eventually(|| log().contains(text));
    serde_json::from_str(log().lines().find(|line| line.contains(text)).unwrap()).unwrap()
}

#[test]
fn the_log_has_each_requests_id_and_nothing_that_its_caller_sent() {
    let (server, log) = logged(&[]);
    let headers = "Authorization: Bearer canary\r\nPayment-Signature: canary\r\nX-Request-Id: canary with spaces\r\n";
    let job = json!({ "language": "python", "code": "print('canary'); canary", "stdin": "canary" });
    assert!(read_until_closed(server.raw(execute_request(headers, &job))).contains("NameError"));
    for path in ["/key/canary/verify", "/verify?api_key=canary", "/canary"] {
        server.post(path, &json!({ "language": "canary", "code": "", "tests": "" }));
    }
    assert!(
        read_until_closed(server.raw(execute_request("X-Request-Id: trace-7\r\n", &job)))
            .contains("x-request-id: trace-7\r\n")
    );
    let expected = json!({ "level": "INFO", "route": "/api/code/execute", "status": 200, "span": { "id": "trace-7" } });
    assert_has(&line_with(&log, "trace-7"), expected);
    assert!(!log().contains("canary"), "{}", log());
}

#[test]
fn metrics_are_served_on_their_own_address_alone() {
    let (server, log) = logged(&["--metrics-listen=127.0.0.1:0", "--slots=3"]);
    server.post("/verify", &json!({ "language": "python", "code": "x = 1", "tests": "assert x == 2" }));
    let url = format!("http://{}/metrics", line_with(log, "serving metrics")["address"].as_str().unwrap());
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    let text = agent.get(url).call().unwrap().into_body().read_to_string().unwrap();
    for line in [
        "tollbox_slots 3",
        "tollbox_jobs_waiting 0",
        "tollbox_queue_wait_seconds_count 1",
        "tollbox_pool_sandboxes ",
        r#"tollbox_requests_total{route="/verify",status="200"} 1"#,
        r#"tollbox_request_seconds_bucket{route="/verify",le="+Inf"} 1"#,
        r#"tollbox_verdicts_total{verdict="fail"} 1"#,
        r#"tollbox_runs_total{language="python",stage="run",status="runtime_error"} 1"#,
    ] {
        assert!(text.contains(line), "no {line} in {text}");
    }
    assert_eq!(server.send("GET", "/metrics", b"").status(), 404);
}
