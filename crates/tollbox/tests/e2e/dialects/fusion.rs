use serde_json::{Value, json};

use super::{DataDir, request};
use crate::support::{assert_has, shared, with};

/// All eight fields, as verl sends them.
fn body(language: &str, code: &str) -> Value {
    json!({
        "compile_timeout": 30, "run_timeout": 10, "code": code, "stdin": null, "memory_limit_MB": 1024,
        "language": language, "files": {}, "fetch_files": [],
    })
}

fn run(language: &str, code: &str, more: Value) -> Value {
    shared().post("/run_code", &with(body(language, code), more))
}

#[test]
fn each_ending_is_worded_as_verl_reads_it() {
    assert_eq!(shared().send("GET", "/v1/ping", b"").into_body(), "pong");
    let finished = |code| json!({ "status": "Finished", "return_code": code, "stdout": "", "stderr": "" });
    let late = json!({ "status": "TimeLimitExceeded", "return_code": null, "stdout": "so far\n" });
    for (language, code, more, status, compile_result, run_result) in [
        (
            "python",
            "assert input() == 'a'",
            json!({ "stdin": "a", "run_timeout": 9999 }),
            "Success",
            json!(null),
            finished(0),
        ),
        ("nodejs", "process.exit(3)", json!({ "memory_limit_MB": -1 }), "Failed", json!(null), finished(3)),
        ("python", "import os; os.abort()", json!({}), "Failed", json!(null), finished(134)),
        (
            "python",
            "print('so far', flush=True)\nwhile 1: pass",
            json!({ "run_timeout": 2.5 }),
            "Failed",
            json!(null),
            late,
        ),
        ("cpp", "int main() {}", json!({}), "Success", finished(0), finished(0)),
        ("cpp", "int main( {", json!({}), "Failed", json!({ "return_code": 1, "stderr": "~error" }), json!(null)),
        (
            "cpp",
            "int main() { }",
            json!({ "compile_timeout": 0.001 }),
            "Failed",
            json!({ "status": "TimeLimitExceeded" }),
            json!(null),
        ),
    ] {
        let expected =
            json!({ "status": status, "message": "", "compile_result": compile_result, "run_result": run_result });
        assert_has(&run(language, code, more), expected);
    }
}

#[test]
fn java_has_assertions_on() {
    let answer = run("java", "public class Main { public static void main(String[] a) { assert false; } }", json!({}));
    assert_has(&answer, json!({ "status": "Failed", "run_result": { "stderr": "~AssertionError" } }));
    assert!(answer["run_result"]["stderr"].as_str().unwrap().starts_with("Exception"));
}

#[test]
#[ignore = "needs the core languages"]
fn test_frameworks_pass_and_fail_and_php_needs_no_tag() {
    for (language, code) in [
        ("pytest", "def test_sum():\n    assert 1 + 1 == SUM"),
        ("jest", "test('sum', () => { const n: number = 1 + 1; expect(n).toBe(SUM) })"),
        ("go_test", "package main\nimport \"testing\"\nfunc TestSum(t *testing.T) { if 1+1 != SUM { t.Fail() } }"),
        (
            "junit",
            "import org.junit.jupiter.api.*;\npublic class SumTest { @Test void sum() { Assertions.assertEquals(SUM, 1 + 1); } }",
        ),
        ("php", "exit(SUM - 2);"),
    ] {
        for (sum, status) in [("2", "Success"), ("3", "Failed")] {
            let answer = run(language, &code.replace("SUM", sum), json!({ "run_timeout": 60, "compile_timeout": 60 }));
            assert_has(&answer, json!({ "status": status, "run_result": { "status": "Finished" } }));
        }
    }
}

#[test]
fn files_go_in_and_come_back_under_the_names_asked_for() {
    let code = "data = open('in/a', 'rb').read()\nfor name in ['[x]*', 'x1', '/tmp/b']: open(name, 'wb').write(data)";
    let files = json!({ "in/a": "/wA=\n", "none": null, "IGNORE_THIS_FILE": "not base64" });
    let answer = run("python", code, json!({ "files": files, "fetch_files": ["./[x]*", "/tmp/b", "missing"] }));
    assert_eq!(answer["files"], json!({ "./[x]*": "/wA=", "/tmp/b": "/wA=" }));
    let beside = run("python", "import main", json!({ "files": { "main.py": "cHJpbnQoMSk=" } }));
    assert_eq!(beside["run_result"]["stdout"], "1\n");
}

#[test]
fn a_bad_request_is_a_422() {
    for (more, message) in [
        (json!({ "code": null }), "~`code`"),
        (json!({ "language": "cuda" }), "~unknown language `cuda`"),
        (json!({ "run_timeout": -1 }), "~`run_timeout`"),
        (json!({ "files": { "/etc/a": "" } }), "~is absolute"),
        (json!({ "files": { "a": "?" } }), "~`a` is not base64"),
        (json!({ "fetch_files": ["/etc/passwd"] }), "~outside the work folder"),
    ] {
        assert_has(&run("python", "", more), json!({ "http": 422, "detail": [{ "msg": message }] }));
    }
}

#[test]
fn load_is_queued_and_then_shed_with_504() {
    let data_dir = DataDir::new();
    let server = data_dir.serve(&["--slots", "1", "--queue", "1", "--max-timeout-ms", "600000"]);
    let hog =
        json!({ "language": "python", "code": "import time; time.sleep(600)", "limits": { "timeoutMs": 600_000 } });
    let hog = request(&server, "POST", "/api/code/execute", &[("accept", "text/event-stream")], &hog.to_string());
    let (tell, answers) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| tell.send(server.post("/run_code", &body("python", "1"))));
        }
        assert_has(&answers.recv().unwrap(), json!({ "http": 504, "detail": "~queue is full" }));
        drop(hog);
        assert_has(&answers.recv().unwrap(), json!({ "status": "Success" }));
    });

    let server = data_dir.serve(&["--caller-rate", "1"]);
    let statuses = [(); 2].map(|()| server.post("/run_code", &body("python", "1"))["http"].clone());
    assert_eq!(statuses, [200, 504]);
}
