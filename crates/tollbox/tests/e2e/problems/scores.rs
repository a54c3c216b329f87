//! Groups, a case's own limits and files, and what a result shows.

use serde_json::json;

use super::{judge, program, statuses};
use crate::support::assert_has;

#[test]
fn groups_score_as_they_aggregate() {
    let checker = program("testlib", "print('points', open(sys.argv[2]).read(), file=sys.stderr); sys.exit(7)");
    let cases = [("all", "1"), ("all", "0.5"), ("sum", "0"), ("sum", "1"), ("sum", "1"), ("lost", "0"), ("lost", "1")];
    let mut tests = Vec::from_iter(cases.map(|(group, points)| json!({ "stdin": points, "group": group })));
    tests.insert(0, json!({ "stdin": "0" }));
    let groups = json!({ "all": { "score": 30 }, "sum": { "score": 10, "aggregate": "SUM" }, "lost": { "score": 60 } });
    let report =
        judge("print(input())", json!({ "tests": tests, "groups": groups, "checker": checker, "stopOnFailure": true }));
    let groups = json!({ "all": { "score": 15, "maxScore": 30, "passed": 1, "total": 2 }, "lost": { "score": 0 } });
    assert_has(&report, json!({ "verdict": "fail", "score": 21.666666667, "maxScore": 100, "groups": groups }));
    // A failure stops only a group that can then earn nothing.
    assert_eq!(
        Vec::from_iter(statuses(&report).iter().map(|it| *it == "skipped")),
        Vec::from_iter((0..8).map(|n| n == 7))
    );
}

#[test]
fn a_case_has_its_own_limits_and_files() {
    let code = "import time; time.sleep(int(input())); print(open('a').read(), open('b').read())";
    let file = |name, content| json!({ "name": name, "content": content });
    let tests = json!([
        { "stdin": "0", "expected": "own job", "files": [file("a", "own")] },
        { "stdin": "0", "expected": "job job" },
        { "stdin": "60", "expected": "", "limits": { "timeoutMs": 50 } },
    ]);
    let fields = json!({ "tests": tests, "files": [file("a", "job"), file("b", "job")], "timeMultipliers": { "Python3": 3, "c": 9 } });
    assert_has(
        &judge(code, fields),
        json!({ "results": [{ "status": "ok" }, { "status": "ok" }, { "message": "~limit of 150 ms" }] }),
    );
}

#[test]
fn a_hidden_case_and_a_summary_show_no_value() {
    let leak = "import sys
def f(text):
    print(text); print(text, file=sys.stderr); open(text + '.txt', 'w').write(text)
    if 'throw' in text: raise ValueError(text)
    return text
if __name__ == '__main__': f(input())";
    let case = |input, hidden| json!({ "input": input, "expected": "CANARY", "hidden": hidden });
    let hidden = json!([case("CANARY a", true), case("CANARY throw", true)]);
    let tattler = program("testlib", "print(open(sys.argv[3]).read(), file=sys.stderr); sys.exit(3)");
    for fields in [
        json!({ "tests": hidden, "mode": "stdin" }),
        json!({ "tests": hidden, "mode": "function" }),
        json!({ "tests": hidden, "mode": "stdin", "checker": tattler }),
        json!({ "tests": [case("CANARY", true), case("CANARY b", false)], "sharedProcess": true, "mode": "function" }),
        json!({ "tests": [case("CANARY a", false)], "detail": "summary", "mode": "stdin" }),
    ] {
        let report = judge(leak, crate::support::with(fields, json!({ "artifacts": ["*.txt"] })));
        assert_has(&report, json!({ "verdict": "fail" }));
        assert!(report["results"][0]["durationMs"].is_number() && !report.to_string().contains("CANARY"), "{report}");
    }
}
