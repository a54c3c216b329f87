use serde_json::{Value, json};

use super::{DataDir, balance};
use crate::support::{assert_has, shared};

fn execute(code: &str) -> Value {
    json!({ "type": "execute", "language": "python", "code": code })
}

fn one_of_each() -> Value {
    let add = "def add(a, b): return a + b";
    json!({ "jobs": [
        execute("import time; time.sleep(0.3); print('slow')"),
        { "type": " Multi", "language": "python", "files": [{ "content": "print(input())" }], "stdin": "in" },
        { "type": "verify", "language": "python", "code": add, "tests": "assert add(1, 2) == 3" },
        { "type": "test", "language": "python", "code": add, "tests": [{ "input": [1, 2], "expected": 3 }] },
        { "type": "check", "language": "python", "code": "raise SystemExit(1)" },
    ]})
}

#[test]
fn results_come_in_order_each_as_its_route_answers_and_under_its_own_limits() {
    let results = json!([
        { "stdout": "slow\n" },
        { "success": true, "data": { "stdout": "in\n" } },
        { "verdict": "pass" },
        { "data": { "passed": 1 } },
        { "data": { "status": "ok" } },
    ]);
    assert_has(
        &shared().post("/api/batch", &one_of_each()),
        json!({ "success": true, "data": { "results": results } }),
    );

    let mut endless = execute("while True: pass");
    endless["limits"] = json!({ "timeoutMs": 100 });
    let answer = shared().post("/api/batch", &json!({ "jobs": [endless, execute("import time; time.sleep(0.3)")] }));
    let results = json!([{ "status": "timeout" }, { "status": "ok" }]);
    assert_has(&answer, json!({ "http": 200, "success": false, "data": { "results": results } }));
}

#[test]
fn an_invalid_job_is_refused_by_its_index() {
    for (jobs, http, error) in [
        (json!([]), 400, "~`jobs` is missing or empty"),
        (json!([execute("1"), { "language": "python", "code": "1" }]), 400, "~`jobs[1]`: `type` is one of"),
        (json!([execute("1"), 5]), 400, "~`jobs[1]`: a job must be a JSON object"),
        (json!([execute("1"), { "type": "verify", "language": "python", "code": "1" }]), 400, "~`jobs[1]`: `tests`"),
        (json!([{ "type": "execute", "language": "pyton", "code": "1" }]), 400, "~`jobs[0]`: unknown language"),
        (json!(vec![execute("1"); 1001]), 413, "~1000 jobs"),
    ] {
        assert_has(&shared().post("/api/batch", &json!({ "jobs": jobs })), json!({ "http": http, "error": error }));
    }
}

#[test]
fn a_batch_costs_the_sum_of_its_prices_and_needs_no_room_in_the_queue() {
    let data_dir = DataDir::new();
    let (key, server) =
        (data_dir.key(&["--balance", "0.50"]), data_dir.serve(&["--require-key", "--slots", "1", "--queue", "0"]));
    let path = format!("/key/{key}/api/batch");
    assert_has(&server.post("/api/batch", &one_of_each()), json!({ "http": 401 }));
    assert_has(&server.post(&path, &json!({ "jobs": [execute("1"), {}] })), json!({ "http": 400 }));
    assert_has(&server.post(&path, &one_of_each()), json!({ "success": true }));
    assert_has(&server.post(&path, &one_of_each()), json!({ "code": "insufficient_credit", "error": "~$0.44" }));
    assert_eq!(balance(&server, &key), "0.06");
}

#[test]
fn noisy_jobs_are_cut_to_fit_one_answer_and_quiet_ones_are_not() {
    let mut noisy = execute("print('head' + '\\1' * 4_000_000 + 'tail')");
    noisy["limits"] = json!({ "outputBytes": 5_000_000 });
    let answer =
        shared().post("/api/batch", &json!({ "jobs": [noisy, noisy, noisy, execute("print('q' * 900_000)")] }));
    assert!(answer.to_string().len() <= 64 << 20);
    let [noisy @ .., quiet] = &answer["data"]["results"].as_array().unwrap()[..] else { panic!() };
    for result in noisy {
        let stdout = result["stdout"].as_str().unwrap();
        assert!(stdout.starts_with("head") && stdout.ends_with("tail\n"));
        assert_eq!(result["truncated"], stdout.len() < 4_000_009);
    }
    assert_eq!(quiet["stdout"].as_str().unwrap().len(), 900_001);
}

#[test]
fn a_check_finds_errors_and_runs_nothing() {
    let check = |body| shared().post("/api/check", &body);
    let clean = check(json!({ "language": "python", "code": "print('ran'); 1 / 0" }));
    assert_has(&clean, json!({ "success": true, "data": { "status": "ok", "stdout": "" } }));
    let files = json!([{ "name": "main.c", "content": "int main() {}" }, { "name": "b.c", "content": "int f( {" }]);
    let broken = check(json!({ "language": "c", "files": files }));
    assert_has(
        &broken,
        json!({ "http": 200, "success": false, "data": { "status": "compile_error", "stderr": "~b.c" } }),
    );
    assert_has(&check(json!({ "language": "c" })), json!({ "http": 400, "error": "~`code` is missing" }));
}
