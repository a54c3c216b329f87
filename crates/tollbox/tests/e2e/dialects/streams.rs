use std::io::BufRead;

use serde_json::{Value, json};
use ureq::http::Response;

use super::{DataDir, balance, request};
use crate::support::{Server, assert_has, eventually, shared, with};

const EXECUTE: &str = "/api/code/execute";

fn open(server: &Server, path: &str, code: &str, more: Value) -> Response<impl BufRead + use<>> {
    let body = with(json!({ "language": "python", "code": code }), more).to_string();
    request(server, "POST", path, &[("accept", "application/json;q=0.5, Text/Event-Stream")], &body)
}

fn events(response: Response<impl BufRead>) -> impl Iterator<Item = (String, Value)> {
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let mut lines = response.into_body().lines().map(Result::unwrap).filter(|line| line.contains(": "));
    std::iter::from_fn(move || {
        let name = lines.next()?.strip_prefix("event: ").unwrap().into();
        Some((name, serde_json::from_str(lines.next()?.strip_prefix("data: ").unwrap()).unwrap()))
    })
}

fn text(events: &[(String, Value)], stream: &str) -> String {
    events.iter().filter(|(name, _)| name == stream).map(|(_, data)| data["text"].as_str().unwrap()).collect()
}

#[test]
fn output_comes_while_the_program_runs_and_a_reader_who_leaves_frees_the_slot() {
    let data_dir = DataDir::new();
    let server = data_dir.serve(&["--slots", "1", "--queue", "0", "--max-timeout-ms", "600000"]);
    let code = "import time\nprint('early', end='', flush=True)\ntime.sleep(600)";
    let mut events = events(open(&server, EXECUTE, code, json!({ "limits": { "timeoutMs": 600_000 } })));
    assert_eq!(events.next().unwrap(), ("stdout".into(), json!({ "text": "early" })));
    assert_eq!(open(&server, EXECUTE, "1", json!({})).status(), 503);
    drop(events);
    eventually(|| server.execute("python", "1")["status"] == "ok");
}

#[test]
fn a_character_split_between_writes_arrives_whole() {
    let code = "import os, time\nfor byte in 'é€😀\\n\\nevent: x\\r'.encode() + b'\\xe2':\n  \
                os.write(1, bytes([byte])); os.write(2, bytes([byte])); time.sleep(0.01)";
    let events: Vec<_> = events(open(shared(), EXECUTE, code, json!({}))).collect();
    let whole = "é€😀\n\nevent: x\r\u{fffd}";
    assert_eq!([text(&events, "stdout"), text(&events, "stderr")], [whole; 2]);
    assert_has(&json!(events.last()), json!(["result", { "stdout": whole, "status": "ok" }]));
}

#[test]
fn a_stream_ends_with_its_routes_answer_and_stops_at_the_output_limit() {
    let more = json!({ "files": [{ "content": "print('é' * 99_999)" }], "limits": { "outputBytes": 101 } });
    let events: Vec<_> = events(open(shared(), "/api/multi", "", more)).collect();
    assert_eq!(text(&events, "stdout"), "é".repeat(50));
    assert_has(&json!(events.last()), json!(["result", { "success": true, "data": { "truncated": true } }]));
    assert_eq!(open(shared(), EXECUTE, "1", json!({ "language": "pyton" })).status(), 400);
}

#[test]
fn a_stream_is_charged_once_and_has_its_receipt() {
    let data_dir = DataDir::new();
    let (key, server) = (data_dir.key(&["--balance", "1"]), data_dir.serve(&["--require-key"]));
    assert_eq!(open(&server, EXECUTE, "1", json!({})).status(), 401);
    let headers = [("accept", "text/event-stream"), ("x-auth-token", &key), ("idempotency-key", "one")];
    let body = json!({ "language": "python", "code": "import os; os.write(1, os.urandom(8).hex().encode())" });
    let call = || events(request(&server, "POST", EXECUTE, &headers, &body.to_string())).collect::<Vec<_>>();
    let (first, again) = (call(), call());
    assert_eq!(Vec::from_iter(first.iter().map(|(name, _)| name)), ["stdout", "receipt", "result"]);
    assert_eq!(again, first[1..]);
    assert_eq!(balance(&server, &key), "0.90");
}
