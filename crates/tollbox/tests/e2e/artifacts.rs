//! Files that come back from a job.

use serde_json::{Value, json};

use crate::support::{assert_has, shared};

fn run(code: &str, artifacts: Value) -> Value {
    let job = json!({ "language": "python", "code": code, "artifacts": artifacts, "limits": { "timeoutMs": 60000 } });
    shared().post("/api/code/execute", &job)
}

#[test]
fn matching_files_come_back_as_text_or_base64() {
    let code = "import os; os.makedirs('out/deep')
open('a.csv', 'w').write('é,1\\n'); open('out/deep/b.bin', 'wb').write(b'\\xff\\0'); open('/tmp/c', 'w').write('c')
open('unwanted.txt', 'w')";
    let expected = json!([
        { "name": "a.csv", "mediaType": "text/csv", "encoding": "utf8", "content": "é,1\n" },
        { "name": "out/deep/b.bin", "encoding": "base64", "content": "/wA=" },
        { "name": "/tmp/c", "mediaType": "text/plain" },
    ]);
    for patterns in [json!(["./*.csv", "out/", "/tmp/c"]), json!(["/box/a.{csv,tsv}", "**/*.bin", "/tmp/?"])] {
        assert_has(&run(code, patterns), json!({ "artifacts": expected, "truncated": false }));
    }
}

#[test]
fn links_and_special_files_never_come_back() {
    let code = "import os, socket; os.symlink('/etc/passwd', 'link'); os.symlink('/etc', 'folder'); os.mkfifo('pipe')
socket.socket(socket.AF_UNIX).bind('socket')";
    assert_has(&run(code, json!(["**", "folder/passwd"])), json!({ "artifacts": [{ "name": "main.py" }] }));
}

#[test]
fn a_file_too_large_for_the_answer_is_left_out_and_marked() {
    let code = "open('a.out', 'w').truncate(1 << 40); open('b.out', 'w').truncate(40 << 20); open('c.out', 'w')";
    let expected = json!({ "status": "ok", "truncated": true, "artifacts": [{ "name": "c.out" }] });
    assert_has(&run(code, json!(["*.out"])), expected);
}

#[test]
fn a_program_that_ends_in_time_is_no_timeout_however_long_its_artifacts_take() {
    // It ends a second before its limit, and leaves more than can be searched in that time.
    let code = "import os, time; end = time.monotonic() + 2
open('d1.out', 'w')
deep = '/'.join(['e' + 'd' * 250] * 15); os.makedirs(deep)
for n in range(2000): open(f'{deep}/{n}.out', 'w').write('x' * 4000)
time.sleep(max(0, end - time.monotonic()))";
    let patterns = Vec::from_iter((0..100).map(|n| format!("**/*d*{n}.out")));
    let job = json!({ "language": "python", "code": code, "artifacts": patterns, "limits": { "timeoutMs": 3000 } });
    let answer = shared().post("/api/code/execute", &job);
    assert_has(&answer, json!({ "status": "ok", "stderr": "" }));
    assert_eq!(answer["artifacts"][0]["name"], "d1.out");
}

#[test]
fn a_bad_pattern_is_refused() {
    for pattern in ["/etc/passwd", "../*", "/tmp/../etc/*", "[a"] {
        assert_has(&run("", json!([pattern])), json!({ "http": 400, "error": "~`artifacts`" }));
    }
    assert_has(&run("", json!(vec!["a"; 101])), json!({ "http": 413 }));
}

#[test]
fn tests_and_cases_have_artifacts_too() {
    let code = "def f(x):\n    open('log', 'w').write(str(x))\n    return x";
    let job = |tests| json!({ "language": "python", "code": code, "tests": tests, "artifacts": ["log"] });
    let verified = shared().post("/verify", &job(json!("assert f(7) == 7")));
    assert_has(&verified, json!({ "verdict": "pass", "artifacts": [{ "content": "7" }] }));
    let tested = shared().post("/api/test", &job(json!([{ "input": 8, "expected": 8 }])));
    assert_has(&tested, json!({ "data": { "results": [{ "artifacts": [{ "content": "8" }] }] } }));
}

#[test]
#[ignore = "needs matplotlib installed"]
fn each_shown_plot_comes_back_as_a_png() {
    let code = "import matplotlib.pyplot as plt\nfor n in (1, 2):\n    plt.plot([0, n])\n    plt.show()\nplt.plot([3])";
    let png = |name| json!({ "name": name, "mediaType": "image/png", "content": "~iVBORw0KGgo" });
    let expected = json!({ "status": "ok", "stderr": "", "artifacts": [png("figure-001.png"), png("figure-002.png")] });
    assert_has(&run(code, json!(null)), expected);
}
