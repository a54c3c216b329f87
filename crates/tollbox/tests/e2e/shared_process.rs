//! The limits of cases that share a process. `calls.rs` covers each language's harness.

use serde_json::{Value, json};

use crate::support::{assert_has, shared, with};

/// Each case is a statement, and its expected count of the calls that its process has had.
fn results(cases: &[(&str, u32)], fields: Value) -> Value {
    let code =
        "import sys, time\nkept = []\ncalls = []\ndef f(text):\n  calls.append(1); exec(text); return len(calls)";
    let tests = Vec::from_iter(cases.iter().map(|(text, calls)| json!({ "args": [text], "expected": calls })));
    let request = json!({ "language": "python", "code": code, "tests": tests, "sharedProcess": true });
    shared().post("/api/test", &with(request, fields))["data"]["results"].take()
}

#[test]
fn each_case_has_its_own_wall_time() {
    let nap = "time.sleep(0.6)";
    let cases = [(nap, 1), (nap, 2), (nap, 3), (nap, 4), ("print('last words'); time.sleep(4)", 5), ("", 1)];
    let passed = json!({ "passed": true });
    let late = json!({ "status": "timeout", "stdout": "last words\n", "message": "~2000 ms" });
    let results = results(&cases, json!({ "limits": { "timeoutMs": 2000 } }));
    assert_has(&results, json!([passed, passed, passed, passed, late, passed]));
    assert!(results[3]["durationMs"].as_u64().unwrap() >= 600, "{results}");
}

#[test]
fn touching_the_record_gains_no_time_beyond_that_of_all_the_cases() {
    let touch = "while True: open('/tmp/.tollbox/record.jsonl', 'a').write(' '); time.sleep(0.05)";
    let results = results(&[(touch, 1), ("", 1)], json!({ "limits": { "timeoutMs": 1000 } }));
    assert_has(&results, json!([{ "status": "timeout" }, { "passed": true }]));
}

#[test]
fn a_case_is_not_blamed_for_the_memory_that_earlier_ones_kept() {
    let (keep, too_much) = ("kept.append(b'x' * (80 << 20))", "b'x' * (200 << 20)");
    let results = results(&[(keep, 1), (keep, 1), (too_much, 0)], json!({ "limits": { "memoryMb": 128 } }));
    assert_has(&results, json!([{ "passed": true }, { "passed": true }, { "status": "memory_limit" }]));
}

#[test]
fn results_that_are_too_large_together_are_judged_apart() {
    let (code, checker) = ("def f(n): return 'x' * n", "def check(n, _, text): return len(text) == n[0]");
    let tests = vec![json!({ "args": [17 << 20], "expected": null }); 2];
    let checker = json!({ "language": "python", "code": checker });
    let request =
        json!({ "language": "python", "code": code, "tests": tests, "checker": checker, "sharedProcess": true });
    assert_eq!(shared().post("/api/test", &request)["data"]["passed"], 2);
}

#[test]
fn forged_ends_of_cases_pass_nothing() {
    let forge = r#"open('/tmp/.tollbox/record.jsonl', 'a').write('{"took":18446744073709551615}' * 9)"#;
    let results = results(&[("", 1), (forge, 2), ("", 3)], json!({}));
    assert_has(&results, json!([{ "passed": true }, { "passed": false }, { "passed": false }]));
}
