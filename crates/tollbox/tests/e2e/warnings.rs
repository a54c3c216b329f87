//! What a caller probably did not intend.

use serde_json::{Value, json};

use crate::support::{assert_has, shared, with};

fn run(fields: Value) -> Value {
    shared().post("/api/code/execute", &with(json!({ "language": "python", "code": "print(1)" }), fields))
}

#[test]
fn a_clean_call_has_none() {
    assert_eq!(run(json!({ "limits": { "timeoutMs": 9000 }, "stdin": null })).get("warnings"), None);
    let cases = json!([{ "stdin": "", "expected_output": "1", "name": "a" }]);
    let judged = shared().post("/api/test", &json!({ "language": "python", "code": "print(1)", "tests": cases }));
    assert!(judged["success"] == true && !judged.to_string().contains("warnings"), "{judged}");
}

#[test]
fn an_ignored_field_is_named_with_the_nearest() {
    let expected = ["~`limits.memory_mb` is not a field", "~the nearest is `limits.timeoutMs`"];
    assert_has(&run(json!({ "limits": { "memory_mb": 1 } })), json!({ "status": "ok", "warnings": [expected[0]] }));
    assert_has(&run(json!({ "timeout": 1 })), json!({ "status": "ok", "warnings": [expected[1]] }));
}

#[test]
fn a_fence_is_removed() {
    let answer = run(json!({ "code": "```python\r\nprint(2)\r\n```\r\n" }));
    assert_has(&answer, json!({ "stdout": "2\n", "warnings": ["~fence was removed from around `code`"] }));
}

#[test]
fn a_file_that_is_left_behind_is_named() {
    let code = "open('/mnt/data/a.csv', 'w'); open('b.txt', 'w')";
    let answer = run(json!({ "code": code, "artifacts": ["/mnt/data/*.csv"] }));
    assert_has(&answer, json!({ "artifacts": [{ "name": "a.csv" }], "warnings": ["~wrote `b.txt`, which"] }));
}

#[test]
#[ignore = "needs matplotlib: tollbox packages install python matplotlib"]
fn a_figure_comes_back_from_any_backend_or_is_named() {
    let plot = "import matplotlib\nmatplotlib.use('Agg')\nimport matplotlib.pyplot as plt\nplt.plot([1])\n";
    let draw = |end: &str| run(json!({ "code": format!("{plot}{end}"), "limits": { "timeoutMs": 60000 } }));
    assert_has(&draw("plt.show()"), json!({ "artifacts": [{ "name": "figure-001.png" }], "warnings": null }));
    assert_has(&draw(""), json!({ "warnings": ["~drawn and not shown"] }));
}
