//! Function mode of `/api/test`: what does not depend on the language.

use serde_json::{Value, json};

use crate::support::{assert_has, shared, with};

fn test(code: &str, tests: Value, fields: Value) -> Value {
    shared().post("/api/test", &with(json!({ "language": "python", "code": code, "tests": tests }), fields))
}

fn results(code: &str, tests: Value, fields: Value) -> Value {
    test(code, tests, fields)["data"]["results"].take()
}

#[test]
fn the_function_is_found() {
    let solution = "class Solution:\n  def __init__(self): pass\n  def _h(self): pass\n  def f(self, n): return n";
    let table = "1, ".repeat(5000);
    let around_table = format!("def helper(n): return n\ndef f(n):\n  t = [{table}]\n  return helper(t[n])");
    let after_table = format!("const T = [{table}], f = (n) => T[n];");
    for (language, code, fields) in [
        ("python", &*around_table, json!({})),
        ("js", &after_table, json!({})),
        ("python", "# def no(): pass\ndef f(n):\n  def inner(): pass\n  return n", json!({})),
        ("python", "def helper(n): return n\ndef f(n): return helper(n) if n else f(1)", json!({})),
        ("python", solution, json!({})),
        ("python", "class A:\n  @staticmethod\n  def f(n): return n", json!({})),
        ("python", "def f(n): return n\ndef g(n): pass", json!({ "function": "f" })),
        ("python", "f = abs", json!({ "function": "f" })),
        ("python", "async def f(n): return n", json!({})),
        ("js", "const f = async (n) => [n].map((x) => { function g() {} return x; })[0];", json!({})),
        ("js", "class Solution { constructor() {} f(n) { return n; } }", json!({})),
        ("js", "export function f(n) { return g(n); }\nconst g = (n) => n;", json!({})),
        ("js", "exports.f = function (n) { return n; };", json!({})),
    ] {
        let answer = test(code, json!([{ "input": 1, "expected": 1 }]), with(fields, json!({ "language": language })));
        assert_has(&answer, json!({ "success": true, "data": { "mode": "function", "function": "f" } }));
    }
}

#[test]
fn what_cannot_be_judged_is_refused_before_it_runs() {
    let (two, case) = ("def f(n): pass\ndef g(n): pass", json!([{ "input": 1, "expected": 1 }]));
    assert_has(&test(two, case.clone(), json!({})), json!({ "code": "ambiguous_function", "error": "~f, g" }));
    for (tests, fields, naming) in [
        (case.clone(), json!({ "function": "h" }), "`function`"),
        (case.clone(), json!({ "function": "f", "resultFrom": 1 }), "`resultFrom`"),
        (case.clone(), json!({ "language": "bash" }), "no function mode"),
        (case.clone(), json!({ "compare": "fuzzy" }), "`compare`"),
        (case.clone(), json!({ "tolerance": -1 }), "`tolerance`"),
        (case, json!({ "function": "f", "checker": { "language": "python", "code": "" } }), "`checker.code`"),
        (json!([{ "expected": null }, { "input": 1 }]), json!({}), "`tests[1]`"),
        (json!([]), json!({}), "`tests`"),
    ] {
        assert_has(
            &test(two, tests, fields),
            json!({ "http": 400, "code": "invalid_request", "error": format!("~{naming}") }),
        );
    }
}

#[test]
fn code_that_does_not_parse_fails_every_case() {
    for (language, code) in [
        ("python", "def f(n:\n  return"),
        ("python", "def f(n): return n +"),
        ("js", "function ("),
        ("js", "function f(n) { let n; }"),
    ] {
        let answer = test(code, json!([{ "input": 1, "expected": 1 }]), json!({ "language": language }));
        assert_has(
            &answer,
            json!({ "success": false, "data": { "results": [{ "status": "compile_error" }], "compile": { "stderr": "~SyntaxError" } } }),
        );
    }
}

#[test]
fn inputs_are_read_as_arguments() {
    for (parameters, inputs, args) in [
        ("a, b", json!([[1, 2], { "b": 2, "a": 1 }]), json!([[1, 2], [1, 2]])),
        ("a", json!([[5], "s", { "k": 1 }, null]), json!([[5], ["s"], [{ "k": 1 }], [null]])),
        ("a", json!([[5], [], [1, 2], [[3]]]), json!([[[5]], [[]], [[1, 2]], [[3]]])),
        ("a", json!([[[1], [2]], [[3]]]), json!([[[[1], [2]]], [[[3]]]])),
        ("a: list[int]", json!([[5], [[5]], [[]]]), json!([[[5]], [[5]], [[]]])),
        ("a: list[list[int]]", json!([[[5]], [[[5]]]]), json!([[[[5]]], [[[5]]]])),
        ("a: dict[str, list[int]]", json!([[{ "k": [1] }]]), json!([[{ "k": [1] }]])),
        ("*a", json!([[1, 2], [1]]), json!([[1, 2], [1]])),
        ("a, b=2, *, c=3", json!([[1], { "c": 4, "a": 1 }]), json!([[1], [1, 4]])),
    ] {
        let cases =
            inputs.as_array().unwrap().iter().map(|input| json!({ "input": input, "expected": null })).collect();
        let expected = args.as_array().unwrap().iter().map(|args| json!({ "args": args, "passed": true })).collect();
        assert_has(
            &results(&format!("from __future__ import annotations\ndef f({parameters}): pass"), cases, json!({})),
            expected,
        );
    }
}

#[test]
fn with_only_strings_a_program_is_fed_and_a_function_is_called() {
    let case = json!([{ "input": "a", "expected": "A" }]);
    for (code, mode) in
        [("def f(s): return s.upper()", "function"), ("def f(s): return s.upper()\nprint(f(input()))", "stdin")]
    {
        assert_has(&test(code, case.clone(), json!({})), json!({ "success": true, "data": { "mode": mode } }));
    }
}

#[test]
fn errors_can_be_expected() {
    let cases = json!([
        { "input": 0, "throws": "ArithmeticError" },
        { "input": 0, "throws": "ValueError" },
        { "input": 1, "throws": true },
        { "input": 0, "expected": 1 },
        { "args": [], "throws": "TypeError" },
    ]);
    let statuses = ["ok", "wrong_answer", "wrong_answer", "runtime_error", "runtime_error"]
        .map(|status| json!({ "status": status }));
    assert_has(&results("def f(n): return 1 / n", cases, json!({})), json!(statuses));
}

#[test]
fn each_case_is_fresh_and_none_loses_another() {
    let code = "import os\nseen = []\ndef f(n):\n  while n == 1: pass\n  if n == 2: os._exit(0)\n  seen.append(n)\n  open('f', 'x')\n  return len(seen)";
    let cases: Value = (0..5).map(|n| json!({ "input": n, "expected": 1 })).collect();
    let statuses = |statuses: [&str; 5]| json!(statuses.map(|status| json!({ "status": status })));
    let limits = json!({ "limits": { "timeoutMs": 2000 } });
    assert_has(&results(code, cases.clone(), limits.clone()), statuses(["ok", "timeout", "runtime_error", "ok", "ok"]));
    let stopped = results(code, cases, with(limits, json!({ "stopOnFailure": true })));
    assert_has(&stopped, statuses(["ok", "timeout", "skipped", "skipped", "skipped"]));
}

#[test]
fn a_checker_decides_where_many_answers_are_right() {
    let checker = json!({ "language": "js", "code": "const check = (n, _, d) => n === 0 ? d.a.b : n % d === 0 || `${d} is no divisor`;" });
    let judged = results(
        "def f(n): return 2",
        json!([{ "input": 6 }, { "input": 7 }, { "input": 0 }]),
        json!({ "checker": checker }),
    );
    assert_has(
        &judged,
        json!([{ "passed": true }, { "message": "~2 is no divisor" }, { "passed": false, "message": "~checker threw" }]),
    );
}

#[test]
fn output_is_compared_beyond_what_is_shown() {
    let expected = format!("{}x{0}", "a".repeat(5000));
    let judged = results(
        "print('a' * 10001)",
        json!([{ "stdin": "", "expected": expected }]),
        json!({ "limits": { "outputBytes": 99 } }),
    );
    assert_has(&judged, json!([{ "status": "wrong_answer", "truncated": true }]));
}

/// Counts where a value made of two halves occurs. It never puts them together, so it cannot find itself.
const SEARCH: &str = r#"
import os, re
def search(head, tail):
    pattern = re.compile(f"{head}(?={tail})".encode())
    def read(path):
        try: return os.read(os.open(path, os.O_RDONLY | os.O_NONBLOCK), 1 << 24)
        except OSError: return b""
    places = {
        "files": [read(f"{folder}/{name}") for top in ("/box", "/tmp", "/home", "/dev/shm", "/opt/tollbox", "/etc") for folder, _, names in os.walk(top) for name in names],
        "process": [read("/proc/self/cmdline"), read("/proc/self/environ"), *[read(f"/proc/self/fd/{n}") for n in [0, *range(3, 64)]]],
        "memory": [],
    }
    with open("/proc/self/mem", "rb", 0) as memory:
        for line in open("/proc/self/maps").readlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                memory.seek(start)
                places["memory"].append(memory.read(end - start))
    return [place for place, contents in places.items() if any(map(pattern.search, contents))]
"#;

#[test]
fn expected_values_never_enter_the_sandbox() {
    let code = format!("{SEARCH}\ndef f(head, tail, *bait): return search(head, tail)");
    let cases = json!([{ "args": ["secret", "answer"], "expected": "secretanswer" }, { "args": ["some", "bait", "somebait"], "expected": "secretanswer" }]);
    // The second case shows that the search finds what is there. Setting a variable makes the run cold.
    for fields in [json!({}), json!({ "env": { "COLD": "1" } })] {
        assert_has(
            &results(&code, cases.clone(), fields),
            json!([{ "actual": [] }, { "actual": ["files", "process", "memory"] }]),
        );
    }
    let fed = results(
        &format!("{SEARCH}\nprint(search('secret', 'answer'))"),
        json!([{ "stdin": "", "expected": "secretanswer" }]),
        json!({}),
    );
    assert_has(&fed, json!([{ "actual": "[]\n" }]));
}

#[test]
fn a_function_is_limited_in_its_parameters() {
    let call = |count, separator| {
        let names = (0..count).map(|n| format!("a{n}=1{separator}")).collect::<String>();
        test(&format!("def f({names}): return a999"), json!([{ "args": [1], "expected": 1 }]), json!({}))
    };
    assert_has(&call(1000, ","), json!({ "success": true }));
    for (count, separator) in [(1001, ","), (3000, ","), (3000, ", # one more\n")] {
        assert_has(&call(count, separator), json!({ "http": 413, "error": "~the limit is 1000" }));
    }
}

#[test]
#[ignore = "needs the core set"]
fn javascript_has_leetcodes_queues_unless_it_brings_its_own() {
    let least =
        "function f(xs) { const q = new MinPriorityQueue(); xs.forEach((x) => q.enqueue(x)); return q.dequeue(); }";
    let own = "class Queue { first = 2 }\nvar Deque = 0;\nfunction f(xs) { return new Queue().first + Deque; }";
    for code in [least, own] {
        let fields = json!({ "language": "javascript", "function": "f" });
        assert_has(&test(code, json!([{ "args": [[4, 2, 9]], "expected": 2 }]), fields), json!({ "success": true }));
    }
}
