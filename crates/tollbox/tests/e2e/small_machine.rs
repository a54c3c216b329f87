//! A server on a machine with 1 or 2 GiB: its defaults fit, and no request takes it down.

use serde_json::{Value, json};

use crate::cap::Cap;
use crate::processes::is_sleeping;
use crate::support::{BINARY, Server, assert_has, eventually, isolate, shared, with};

/// The fields drop in this order.
struct Machine {
    server: Server,
    _cap: Cap,
}

fn machine(mib: u64) -> Machine {
    shared();
    let cap = Cap::new(mib);
    let mut command = isolate(cap.command(&BINARY));
    command.args(["serve", "--slots=2"]);
    Machine { server: Server::of(command), _cap: cap }
}

#[test]
#[ignore = "needs root and the core set"]
fn as_root_source_that_is_costly_to_parse_is_refused() {
    let Machine { server, .. } = &machine(1024);
    let nested = |open: &str| open.repeat(256_000 / open.len());
    for (language, code) in [
        ("cpp", format!("int f(int x) {{ return {}a; }}", nested("a<"))),
        ("java", format!("class Solution {{ int f(int x) {{ {} }} }}", nested("List<"))),
        ("csharp", format!("class Solution {{ int F(int x) {{ return {}a; }} }}", nested("a<"))),
    ] {
        let job = json!({ "language": language, "code": code, "tests": [{ "input": 1, "expected": 1 }] });
        assert_has(&server.post("/api/test", &job), json!({ "http": 413, "error": "~limits on parsing" }));
    }
    let job = json!({ "language": "python", "code": "def f(x): return x", "tests": [{ "input": 1, "expected": 1 }] });
    assert_has(&server.post("/api/test", &job), json!({ "success": true }));
}

#[test]
#[ignore = "needs root"]
fn as_root_large_results_get_their_verdicts() {
    let Machine { server, .. } = &machine(1024);
    let returning =
        |value: &str| json!({ "code": format!("def f(x): return {value}"), "tests": [{ "input": 1, "expected": [] }] });
    let blank_lines = json!({ "code": r"print('\n' * 30_000_000, 1)", "compare": "unordered", "tests": [{ "stdin": "", "expected": "1" }] });
    let too_large = json!({ "status": "output_limit", "message": "~too large to compare" });
    for (job, result) in [
        (returning("[0] * 10**7"), json!({ "status": "wrong_answer" })),
        (returning("[[0] * 2500] * 2500"), json!({ "status": "wrong_answer" })),
        (returning("set(range(2**20 + 1))"), too_large.clone()),
        (blank_lines, too_large),
    ] {
        let job = with(job, json!({ "language": "python", "limits": { "timeoutMs": 60000 } }));
        assert_has(&server.post("/api/test", &job), json!({ "data": { "results": [result] } }));
    }
}

#[test]
#[ignore = "needs root and the core set"]
fn as_root_pools_leave_a_job_its_memory() {
    let Machine { server, .. } = &machine(1024);
    let listing = server.send("GET", "/api/languages", b"").into_body();
    let has_harness = |language: &&Value| language["modes"].to_string().contains("function");
    for language in listing["data"]["languages"].as_array().unwrap().iter().filter(has_harness) {
        let job = json!({ "language": language["name"], "code": language["example"], "stdin": "42\n" });
        assert_has(&server.post("/api/code/execute", &job), json!({ "status": "ok" }));
    }
    assert_has(&server.execute("python", "b'a' * (450 << 20)"), json!({ "status": "ok" }));
}

#[test]
#[ignore = "needs root"]
fn as_root_two_gib_run_two_default_jobs_at_once() {
    let Machine { server, .. } = &machine(2048);
    let marker = format!("58.{}", server.process.id());
    let verify =
        |tests: String| json!({ "language": "bash", "code": "", "tests": tests, "limits": { "timeoutMs": 60000 } });
    let body = verify(format!("sleep {marker}")).to_string();
    let head = format!("POST /verify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}", body.len());
    let _first = server.raw(format!("{head}\r\n\r\n{body}"));
    eventually(|| is_sleeping(&marker));
    assert_has(&server.post("/verify", &verify("[ 1 = 1 ]".into())), json!({ "verdict": "pass" }));
    assert!(is_sleeping(&marker), "the second job waited for the first");
}
