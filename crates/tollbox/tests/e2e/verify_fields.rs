//! `/verify`: what does not depend on the language.

use serde_json::{Value, json};

use crate::support::{assert_has, shared, with};

fn verify(tests: &str, fields: Value) -> Value {
    shared()
        .post("/verify", &with(json!({ "language": "python", "code": "def one(): return 1", "tests": tests }), fields))
}

#[test]
fn skips_are_counted_and_can_fail() {
    let tests = "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\n  @unittest.skip('')\n  def test_b(self): pass";
    assert_has(&verify(tests, json!({})), json!({ "verdict": "pass", "reason": "~1 test was skipped" }));
    assert_has(&verify(tests, json!({ "failOnSkip": true })), json!({ "verdict": "fail", "reason": "~T.test_b" }));
}

#[test]
fn files_of_tests_are_run() {
    let file = |name: &str, n: u8| json!({ "name": name, "content": format!("def test_more(): assert one() == {n}") });
    let with_files = |files: Value| verify("assert one() == 1", json!({ "files": files }));
    let listed = json!([{ "name": "test_a.py: test_more", "result": "pass" }]);
    assert_has(
        &with_files(json!([file("test_a.py", 1), file("helper.py", 2)])),
        json!({ "verdict": "pass", "tests": listed }),
    );
    let failed = with_files(json!([file("test_a.py", 1), file("more/b_test.py", 2)]));
    assert_has(&failed, json!({ "verdict": "fail", "reason": "~more/b_test.py: test_more failed" }));
    assert_has(&with_files((0..101).map(|n| file(&format!("test_{n}.py"), 1)).collect()), json!({ "http": 413 }));
}

#[test]
fn evidence_says_whether_the_tests_were_seen_to_end() {
    let perl = |tests| verify(tests, json!({ "language": "perl", "code": "print 'a';" }));
    assert_has(&verify("assert one() == 1", json!({})), json!({ "verdict": "pass", "evidence": "harness" }));
    assert_has(&perl("print 'b';"), json!({ "verdict": "pass", "evidence": "harness", "stdout": "ab", "stderr": "" }));
    assert_has(&perl("exit 0;"), json!({ "verdict": "pass", "evidence": "exit_code" }));
}

#[test]
fn the_end_of_the_tests_is_seen_past_the_output_that_is_kept() {
    let fields = json!({ "language": "perl", "code": "", "limits": { "outputBytes": 10 } });
    assert_has(
        &verify("print 'a' x 3e6;", fields),
        json!({ "verdict": "pass", "evidence": "harness", "truncated": true }),
    );
}

#[test]
#[ignore = "needs the core set"]
fn joined_code_cannot_skip_the_tests() {
    for (language, code, tests, endings) in [
        (
            "php",
            "<?php function one() { return N; }",
            "assert(one() == 1); ?>\n",
            &["?>\n", "?>text", "return;", "__halt_compiler();"][..],
        ),
        ("ruby", "def one = N", "raise unless one == 1\n__END__\ndata", &["", "__END__", "return"]),
        ("javascript", "const one = () => N;", "console.assert(one() == 1) // The end", &["", "return;"]),
        ("bash", "one() { echo N; }", "one | grep -q 1", &["", "return", "cat <<END"]),
    ] {
        let verdict = |value, ending: &str| {
            let code = format!("{}\n{ending}", code.replacen('N', value, 1));
            verify(tests, json!({ "language": language, "code": code, "join": true }))["verdict"].take()
        };
        assert_eq!(verdict("1", endings[0]), "pass", "{language}");
        endings.iter().for_each(|ending| assert_eq!(verdict("2", ending), "fail", "{language}: {ending}"));
    }
}
