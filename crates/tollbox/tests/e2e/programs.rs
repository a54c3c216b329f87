//! Programs in the languages that a host usually has.

use serde_json::json;

use crate::support::{assert_has, shared};

#[test]
fn programs_of_several_files_run() {
    for (language, files) in [
        ("python", [("lib/two.py", "N = 2"), ("app.py", "from lib.two import N\nif __name__ == '__main__': print(N)")]),
        ("javascript", [("two.js", "exports.n = '2'"), ("index.js", "console.log(require('./two').n)")]),
        (
            "c",
            [
                ("src/two.c", "int two(void) { return 2; }"),
                ("a.c", "#include <stdio.h>\nint two(void);\nint main() { printf(\"%d\\n\", two()); }"),
            ],
        ),
        (
            "cpp",
            [
                ("two.hpp", "const int two = 2;"),
                ("a.cpp", "#include <cstdio>\n#include \"two.hpp\"\nint main() { printf(\"%d\\n\", two); }"),
            ],
        ),
        ("rust", [("two.rs", "pub const N: u8 = 2;"), ("a.rs", "mod two;\nfn main() { println!(\"{}\", two::N) }")]),
        ("bash", [("two.sh", "n=2\r\n"), ("main.sh", "\u{feff}. ./two.sh\r\necho $n\r\n")]),
        ("perl", [("Two.pm", "package Two; our $n = 2; 1"), ("main.pl", "use Two; print \"$Two::n\\n\"")]),
        ("java", [("u/Two.java", "package u; public class Two { public static int n = 2; }"), ("x.java", JAVA)]),
    ] {
        let files = files.map(|(name, content)| json!({ "name": name, "content": content }));
        let answer = shared().post("/api/multi", &json!({ "language": language, "files": files }));
        assert_has(
            &answer,
            json!({ "success": true, "data": { "language": language, "stdout": "2\n", "stderr": "" } }),
        );
    }
}

const JAVA: &str = "package a.b; /* public class Not */ class Helper {}
public class Any { public static void main(String[] a) { System.out.println(u.Two.n); } }";

#[test]
fn a_build_is_reported_apart_from_its_run() {
    let answer = shared().execute("c", "#warning careful\nint main() { return 3; }");
    assert_has(
        &answer,
        json!({ "status": "runtime_error", "exitCode": 3, "stderr": "", "compile": { "exitCode": 0, "stderr": "~careful" } }),
    );
    assert_has(
        &shared().execute("java", "class A { int x = y; }"),
        json!({ "status": "compile_error", "stderr": "~Main.java:1" }),
    );
}

#[test]
fn stdin_mode_feeds_any_language() {
    let tests = json!([{ "input": "2", "expected": "4" }, { "stdin": 3, "output": 9 }, { "input": "4\n", "expectedOutput": "15" }]);
    let answer =
        shared().post("/api/test", &json!({ "language": "bash", "code": "read n; echo $((n * n))", "tests": tests }));
    let wrong = json!({ "status": "wrong_answer", "actual": "16\n", "message": "line 1: expected \"15\", got \"16\"" });
    assert_has(
        &answer,
        json!({ "success": false, "data": { "mode": "stdin", "passed": 2, "results": [{}, {}, wrong] } }),
    );

    let answer =
        shared().post("/api/test", &json!({ "language": "c", "code": "int main( {", "tests": tests, "mode": "stdin" }));
    let broken = json!({ "status": "compile_error" });
    assert_has(
        &answer,
        json!({ "data": { "failed": 3, "compile": { "stderr": "~error" }, "results": [broken, broken, broken] } }),
    );
}
