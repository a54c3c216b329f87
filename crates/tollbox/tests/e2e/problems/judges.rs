//! Checker programs and interactors.

use serde_json::{Value, json};

use super::{judge, program, statuses};
use crate::support::{Server, assert_has, shared, with};

fn cases(inputs: &[&str]) -> Value {
    inputs.iter().map(|input| json!({ "stdin": input, "expected": "jury" })).collect()
}

#[test]
fn a_testlib_checker_gets_three_files_and_is_read_by_its_exit() {
    let checker = program(
        "testlib",
        "given, output, answer = (open(path, 'rb').read() for path in sys.argv[1:4])
assert (output, answer, sys.argv[4:], open('lib/note').read()) == (b'\\xff' + given, b'jury', ['-x'], 'mine')
code, _, said = given.decode().partition(' ')
print(said, file=sys.stderr)
os.abort() if code == 'abort' else sys.exit(int(code))",
    );
    let checker = with(checker, json!({ "args": ["-x"], "files": [{ "name": "lib/note", "content": "mine" }] }));
    let tests = cases(&["0 ok", "1 wrong answer 3 <b>", "2", "3 FAIL jury", "7 points 0.5", "7 points 50", "abort"]);
    let echo = "import sys; sys.stdout.buffer.write(b'\\xff' + sys.stdin.buffer.read())";
    let report = judge(echo, json!({ "tests": tests, "checker": checker }));
    assert_has(
        &report,
        json!({ "judgeError": "~FAIL jury", "results": [
            { "status": "ok" },
            { "status": "wrong_answer", "message": "~wrong answer 3 <b>" },
            { "status": "wrong_answer" },
            { "status": "judge_error" },
            { "status": "wrong_answer", "fraction": 0.5 },
            { "status": "judge_error", "message": "~from 0 to 1" },
            { "status": "judge_error", "message": "~SIGABRT" },
        ]}),
    );
}

#[test]
fn a_kattis_checker_reads_the_output_and_writes_feedback() {
    let checker = program(
        "kattis",
        "said = sys.stdin.read().split()
assert open(sys.argv[2]).read() == 'jury' and open(sys.argv[1]).read().split() == said
for name, text in zip(said[1::2], said[2::2]): open(sys.argv[3] + name, 'w').write(text)
sys.exit(int(said[0]))",
    );
    let tests = cases(&["42", "43 judgemessage.txt no!", "0", "42 score_multiplier.txt 0.25"]);
    assert_has(
        &judge("print(input())", json!({ "tests": tests, "checker": checker })),
        json!({ "results": [
            { "status": "ok" },
            { "status": "wrong_answer", "message": "~no!" },
            { "status": "judge_error", "message": "~42 accepts" },
            { "status": "ok", "fraction": 0.25 },
        ]}),
    );
}

#[test]
fn a_checker_program_judges_a_functions_json() {
    let checker =
        program("testlib", "sys.exit([open(path).read() for path in sys.argv[1:]] != ['[1,\"a\"]', '[\"a\",1]', '7'])");
    let tests = json!([{ "args": [1, "a"], "expected": 7 }]);
    assert_eq!(statuses(&judge("def f(a, b): return [b, a]", json!({ "tests": tests, "checker": checker }))), ["ok"]);
}

#[test]
fn a_judge_that_does_not_build_is_no_fault_of_the_submissions() {
    let interactor = json!({ "language": "c", "code": "int main() { nope }", "protocol": "kattis" });
    assert_has(
        &judge("", json!({ "tests": [{}], "interactor": interactor })),
        json!({ "judgeError": "~interactor does not compile", "compile": { "stderr": "~nope" } }),
    );
}

#[test]
fn who_is_at_fault_follows_kattiss_rules() {
    for (why, interactor, submission, status) in [
        ("they talk", "print(6, flush=True); sys.exit(42 if input() == '7' else 43)", "print(int(input()) + 1)", "ok"),
        ("a rejection ends a loop", "input(); sys.exit(43)", "print(flush=True)\nwhile 1: pass", "wrong_answer"),
        ("and outranks a closed pipe", "sys.exit(43)", "input()", "wrong_answer"),
        ("a crash came first", "sys.stdin.read(); sys.exit(43)", "exit(3)", "runtime_error"),
        ("an early end is the interactor's to judge", "sys.stdin.read(); sys.exit(43)", "", "wrong_answer"),
        ("a crash after the answer", "sys.exit(42)", "import sys; sys.stdin.read(); exit(3)", "runtime_error"),
        ("a stall after the answer", "sys.exit(42)", "import time; time.sleep(60)", "timeout"),
        (
            "nothing is flushed for it",
            "sys.stdin.readline(); sys.exit(43)",
            "import sys; print(1); sys.stdin.readline()",
            "timeout",
        ),
        ("the judge's crash outranks all", "sys.stdin.read(); sys.exit(1)", "exit(3)", "judge_error"),
        ("a judge can write to one that has left", "sys.stdin.read(); print('x' * 2**20); sys.exit(42)", "", "ok"),
        ("and so can a submission", "sys.exit(42)", "import sys; sys.stdin.read(); print('x' * 2**20)", "ok"),
    ] {
        let limits = json!({ "timeoutMs": if status == "timeout" { 1000 } else { 20_000 } });
        let report =
            judge(submission, json!({ "tests": [{}], "interactor": program("kattis", interactor), "limits": limits }));
        assert_eq!(statuses(&report), [status], "{why}: {report}");
    }
}

#[test]
fn a_submission_sees_nothing_of_its_interactors_and_a_checker_can_follow() {
    let interactor =
        program("testlib", "print(sys.argv[1], sys.argv[3], flush=True); open(sys.argv[2], 'w').write(input())");
    let checker = program("testlib", "sys.exit(open(sys.argv[2]).read() != open(sys.argv[3]).read())");
    let spy = "import os; print([os.path.exists(p) for p in input().split()], [p for p in os.listdir('.') if p != 'main.py'])";
    let tests = json!([{ "stdin": "secret", "expected": "[False, False] []" }, { "expected": "other" }]);
    let report = judge(spy, json!({ "tests": tests, "interactor": interactor, "checker": checker }));
    assert_eq!(statuses(&report), ["ok", "wrong_answer"]);
}

#[test]
fn pairs_that_need_all_the_memory_take_turns() {
    let server = Server::start(&["--job-memory-mb", "600", "--slots", "4"]);
    let interactor = program("kattis", "print(1, flush=True); input(); sys.exit(42)");
    let body = json!({ "language": "python", "code": "print(input())", "interactor": interactor, "tests": vec![json!({}); 8] });
    assert_has(&server.post("/api/test", &body), json!({ "data": { "passed": 8 } }));
}

#[test]
fn a_wrong_request_names_its_cause() {
    let (testlib, kattis) = (program("testlib", ""), program("kattis", ""));
    let file = json!([{ "name": "../x", "content": "" }]);
    for (fields, cause) in [
        (json!({ "interactor": { "language": "python", "code": "" } }), "`interactor.protocol` is missing"),
        (json!({ "checker": program("polygon", "") }), "checker.protocol"),
        (json!({ "checker": { "language": "cpp", "code": "int main() {}" } }), "needs `checker.protocol`"),
        (json!({ "checker": with(testlib.clone(), json!({ "files": file })) }), "`checker.files[0].name`"),
        (json!({ "interactor": kattis, "checker": testlib }), "`checker` cannot follow"),
        (json!({ "interactor": testlib, "function": "f" }), "function mode"),
        (json!({ "tests": [{ "expected": 1, "files": file }] }), "`tests[0].files[0].name`"),
        (json!({ "tests": [{ "expected": 1, "limits": { "timeoutMs": 0 } }] }), "`tests[0].limits.timeoutMs`"),
        (
            json!({ "tests": [{ "expected": 1, "group": "b" }], "groups": { "a": { "score": 1 } } }),
            "not among `groups`",
        ),
        (json!({ "groups": { "a": { "score": 1 } } }), "`groups.a` has no case"),
        (json!({ "timeMultipliers": { "pyton": 2 } }), "nearest known are python"),
        (json!({ "timeMultipliers": { "python": -1 } }), "`timeMultipliers.python`"),
        (json!({ "detail": "some" }), "detail"),
    ] {
        let body = with(json!({ "language": "python", "code": "", "tests": [{ "expected": 1 }] }), fields);
        assert_has(&shared().post("/api/test", &body), json!({ "http": 400, "error": format!("~{cause}") }));
    }
}
