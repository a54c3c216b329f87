//! Cells keep their variables, in each language.

use std::collections::BTreeMap;
use std::thread;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Caller, OwnStore};
use crate::support::{Server, assert_has, eventually, has, shared};

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    why: String,
    language: String,
    #[serde(default)]
    needs_data: bool,
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    code: String,
    timeout_ms: Option<u64>,
    #[serde(default)]
    expect: toml::Table,
}

fn check_cases(server: &Server, has_data: bool) {
    let (Cases { case: cases }, mut sessions) = (toml::from_str(include_str!("cells.toml")).unwrap(), BTreeMap::new());
    for Case { why, language, cells, .. } in cases.into_iter().filter(|case| has_data || !case.needs_data) {
        let session = sessions.entry(language.clone()).or_insert_with(|| Caller::of(server).open(json!({})));
        for Cell { code, timeout_ms, expect } in cells {
            let answer = session
                .post("/run", json!({ "code": code, "language": language, "limits": { "timeoutMs": timeout_ms } }));
            let expected: Value = serde_json::to_value(expect).unwrap();
            assert!(has(&answer, &expected), "{why}: `{code}` should give {expected}: {:.2000}", answer.to_string());
        }
    }
}

#[test]
#[ignore = "needs the environments: tollbox env create data"]
fn cells_behave_as_a_notebooks() {
    check_cases(shared(), true);
}

#[test]
fn cells_run_on_the_hosts_own_toolchains() {
    check_cases(&OwnStore::new().serve(&[]), false);
}

#[test]
fn an_interpreter_that_dies_is_reported_and_the_files_survive() {
    let session = Caller::of(shared()).open(json!({ "limits": { "memoryMb": 128 } }));
    let stubborn = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass";
    for (code, timeout, status, message) in [
        ("import os; os._exit(0)", 60_000, "runtime_error", "~The interpreter exited."),
        ("import os; os.kill(-1, 9) if os.fork() == 0 else os.wait()", 60_000, "runtime_error", "~ended by SIGKILL"),
        ("b'x' * (200 << 20)", 60_000, "memory_limit", "~at the session's 128 MiB"),
        (stubborn, 300, "timeout", "~time limit of 300 ms"),
    ] {
        assert_has(&session.run("kept = 1; open('kept', 'a').write('.')"), json!({ "status": "ok" }));
        let answer = session.post("/run", json!({ "code": code, "limits": { "timeoutMs": timeout } }));
        assert_has(&answer, json!({ "status": status, "message": message }));
        assert_has(&answer, json!({ "message": "~variables are gone" }));
        assert_has(&session.run("kept"), json!({ "error": { "name": "NameError" } }));
    }
    assert_eq!(session.read("kept"), b"....");
    session.exec("kill -9 -1");
    eventually(|| {
        session.exec("ls /proc | grep -c '^[0-9]'")["stdout"].as_str().is_some_and(|count| count.trim() <= "3")
    });
    assert_has(&session.run("1"), json!({ "value": "1" }));
}

#[test]
fn a_cell_is_read_as_users_write_it() {
    let session = Caller::of(shared()).open(json!({ "env": { "GREETING": "hi", "COUNT": 2 } }));
    let warned = session.post("/run", json!({ "code": "```py\nx = 1\n```", "language": "Python3", "timeout": 5 }));
    let warnings = warned["warnings"].to_string();
    assert!(warnings.contains("limits.timeoutMs") && warnings.contains("fence"), "{warned}");
    assert_has(
        &session.run("\u{feff}if x:\r\n  import os\r\n\r\nos.environ['GREETING']\r\n"),
        json!({ "value": "'hi'" }),
    );
    let in_bash = session.post("/run", json!({ "code": "a=$COUNT\r\necho $a$GREETING\r\n", "language": "SH" }));
    assert_has(&in_bash, json!({ "stdout": "2hi\n" }));
    for (request, error) in [
        (json!({}), "~`code` is missing"),
        (json!({ "code": "\0" }), "~NUL"),
        (json!({ "code": "1", "language": "go" }), "~run go as a command"),
        (json!({ "code": "1", "language": "pyhton" }), "~nearest known are python"),
        (json!({ "code": "1", "limits": { "timeoutMs": 0 } }), "~`limits.timeoutMs`"),
    ] {
        assert_has(&session.post("/run", request), json!({ "http": 400, "error": error }));
    }
}

#[test]
fn output_is_limited_and_the_variables_survive() {
    let session = Caller::of(shared()).open(json!({ "limits": { "outputBytes": 10 } }));
    let answer = session.run("kept = 7; print('head' + 'x' * 99_999 + 'tail'); 'y' * 200_000");
    assert_has(&answer, json!({ "status": "ok", "stdout": "headxtail\n", "truncated": true, "value": "'yyyyyyyy'" }));
    assert_has(&session.run("while True: print('x' * 999_999)"), json!({ "status": "output_limit" }));
    assert_has(&session.run("kept"), json!({ "value": "7" }));
}

#[test]
fn cells_take_turns_and_a_caller_who_leaves_interrupts_its_own() {
    let (server, session) = (shared(), Caller::of(shared()).open(json!({})));
    session.run("import time; count = 0");
    let add = || session.run("seen = count; time.sleep(0.02); count = seen + 1");
    thread::scope(|scope| (0..5).for_each(|_| _ = scope.spawn(add)));

    let body = json!({ "code": "open('begun', 'w').write('!'); time.sleep(600)" }).to_string();
    let head = format!("POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}", session.path("/run"), body.len());
    let connection = server.raw(format!("{head}\r\n\r\n{body}"));
    eventually(|| session.read("begun") == b"!");
    drop(connection);
    assert_has(&session.run("count"), json!({ "value": "5" }));
}

#[test]
fn a_cell_and_a_command_stream_their_output() {
    let session = Caller::of(shared()).open(json!({}));
    let streaming = session.caller.with("accept", "text/event-stream");
    for (route, request) in [("/run", json!({ "code": "print('é')" })), ("/exec", json!({ "command": "echo é" }))] {
        let events = streaming.bytes("POST", &session.path(route), request.to_string().as_bytes()).into_body();
        let events = String::from_utf8(events).unwrap();
        let result = events.strip_prefix("event: stdout\ndata: {\"text\":\"é\\n\"}\n\nevent: result\ndata: ");
        let result: Value = serde_json::from_str(result.unwrap_or_else(|| panic!("{events}"))).unwrap();
        assert_has(&result, json!({ "success": true, "data": { "stdout": "é\n" } }));
    }
    let refused = streaming.send("POST", &session.path("/run"), br#"{"code":"1","language":"go"}"#);
    assert_has(&refused, json!({ "http": 400 }));
}
