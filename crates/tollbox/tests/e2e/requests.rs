//! The contract's shapes and errors.

use serde_json::{Value, json};

use crate::support::{assert_has, shared, with};

fn execute(fields: Value) -> Value {
    shared().post("/api/code/execute", &with(json!({ "language": "python", "code": "print(1)" }), fields))
}

fn multi(files: Value, fields: Value) -> Value {
    shared().post("/api/multi", &with(json!({ "language": "python", "files": files }), fields))
}

fn invalid(naming: &str) -> Value {
    json!({ "http": 400, "success": false, "code": "invalid_request", "error": format!("~{naming}") })
}

#[test]
fn an_outcome_has_every_field() {
    let answer = execute(json!({}));
    assert_has(
        &answer,
        json!({ "stdout": "1\n", "stderr": "", "exitCode": 0, "language": "python", "version": "~3.", "status": "ok" }),
    );
    assert!(["signal", "message"].iter().all(|field| answer.get(field) == Some(&Value::Null)));
    assert!(["durationMs", "cpuMs", "memoryKb"].iter().all(|field| answer[field].is_u64()));
}

#[test]
fn requests_are_read_as_people_send_them() {
    let body = "\u{feff}{\"language\": \" Python3 \", \"code\": \"\\ufeffprint(1)\\r\\n\", \"stdin\": null, \"version\": 3, \"x\": 1}\r\n";
    assert_has(
        shared().send("POST", "/api/code/execute/?utm_source=a", body.as_bytes()).body(),
        json!({ "stdout": "1\n" }),
    );
    assert_has(
        &execute(json!({ "limits": { "timeoutMs": 5000.0, "cpuMs": null }, "files": null })),
        json!({ "stdout": "1\n" }),
    );
}

#[test]
fn arguments_environment_and_files_arrive_unchanged() {
    let code =
        "import os, sys; print(sys.argv[1:], os.environ['A'], open('d/e.txt', 'rb').read(), open('b', 'rb').read())";
    let files = json!([{ "path": ".\\d\\e.txt", "content": "\u{feff}x\r\n" }, { "filename": "b", "content": "AP\n8=", "encoding": "Base64" }]);
    let answer = execute(json!({ "code": code, "args": ["$HOME; *", "", 7], "env": { "A": "é b" }, "files": files }));
    assert_has(&answer, json!({ "stdout": "['$HOME; *', '', '7'] é b b'\\xef\\xbb\\xbfx\\r\\n' b'\\x00\\xff'\n" }));
}

#[test]
fn a_wrong_request_names_its_field() {
    for (fields, naming) in [
        (json!({ "code": null }), "`code`"),
        (json!({ "code": 1 }), "`code`"),
        (json!({ "language": null }), "`language`"),
        (json!({ "stdin": [] }), "`stdin`"),
        (json!({ "args": "a" }), "`args`"),
        (json!({ "args": ["a\0"] }), "`args`"),
        (json!({ "env": { "A=B": "c" } }), "`env`"),
        (json!({ "limits": { "timeoutMs": 0 } }), "`limits.timeoutMs`"),
        (json!({ "limits": { "cpuMs": -1 } }), "`limits.cpuMs`"),
        (json!({ "limits": { "memoryMb": 4097 } }), "4096"),
        (json!({ "limits": { "outputBytes": 1.5 } }), "`limits.outputBytes`"),
        (json!({ "files": [{ "name": "a" }] }), "`files[0]`"),
        (json!({ "files": [{ "name": "a", "content": "?", "encoding": "base64" }] }), "`files[0].content`"),
        (json!({ "files": [{ "name": "main.py", "content": "" }] }), "`main.py`"),
    ] {
        assert_has(&execute(fields), invalid(naming));
    }
    assert_has(&execute(json!({ "language": "pyhton" })), json!({ "code": "unknown_language", "error": "~python" }));
    assert_has(&execute(json!({ "version": "2.1" })), json!({ "code": "unknown_version", "error": "~installed: 3." }));
}

#[test]
fn every_error_has_the_contracts_shape() {
    let deep =
        format!(r#"{{"language":"python","code":"","tests":[{{"input":{}}}]}}"#, "[".repeat(200) + &"]".repeat(200));
    let huge = json!({ "language": "python", "code": "#".repeat(32 << 20) }).to_string();
    for (method, path, body, status, code) in [
        ("POST", "/verify", "", 400, "invalid_json"),
        ("POST", "/verify", "{} x", 400, "invalid_json"),
        ("POST", "/verify", "[]", 400, "invalid_request"),
        ("POST", "/api/test", &deep, 413, "too_large"),
        ("POST", "/api/code/execute", &huge, 413, "too_large"),
        ("GET", "/verify", "", 405, "method_not_allowed"),
        ("GET", "/nothing", "", 404, "not_found"),
    ] {
        let reply = shared().send(method, path, body.as_bytes());
        assert_eq!(reply.status(), status);
        assert_has(reply.body(), json!({ "success": false, "code": code }));
    }
    let many: Vec<_> = (0..1001).map(|index| json!({ "name": index.to_string(), "content": "" })).collect();
    assert_has(&execute(json!({ "files": many })), json!({ "http": 413, "error": "~1000" }));
}

#[test]
fn file_names_stay_in_the_work_folder() {
    let named = |names: &[&str]| names.iter().map(|name| json!({ "name": name, "content": "" })).collect::<Value>();
    for names in [
        &["/a.py"][..],
        &["a/../../b.py"],
        &["..\\b.py"],
        &["C:\\a.py"],
        &["a.py", "./a.py"],
        &["a", "a/b.py"],
        &["a.py", ""],
    ] {
        assert_has(&multi(named(names), json!({})), invalid("`files["));
    }
    assert_has(&multi(named(&[&"a".repeat(256)]), json!({})), invalid("too long"));
    assert_has(&multi(named(&[]), json!({})), invalid("`files`"));
    assert_has(&multi(named(&["a.py"]), json!({ "entrypoint": "b.py" })), invalid("`entrypoint`"));
}

#[test]
fn the_entry_point_is_found() {
    let file = |name: &str, start: &str| json!({ "name": name, "content": format!("{start}print('{name}')") });
    let guarded = file("b.py", "if __name__ == '__main__': ");
    for (files, fields, entry) in [
        (json!([file("a.py", ""), file("main.py", "")]), json!({ "entrypoint": "./a.py" }), "a.py"),
        (json!([file("a.py", ""), guarded, file("main.py", "")]), json!({}), "main.py"),
        (json!([file("a.py", ""), guarded]), json!({}), "b.py"),
        (json!([file("a.txt", ""), file("-c.py", ""), file("a.py", "")]), json!({}), "-c.py"),
        (json!([file("", "")]), json!({}), ""),
    ] {
        assert_has(&multi(files, fields), json!({ "success": true, "data": { "stdout": format!("{entry}\n") } }));
    }
}

#[test]
fn the_server_describes_itself() {
    assert!(["/health", "/ready"].iter().all(|path| shared().send("GET", path, b"").status() == 200));
    let listed = shared().send("GET", "/api/languages", b"").into_body();
    let python = listed["data"]["languages"].as_array().unwrap().iter().find(|one| one["name"] == "python").unwrap();
    assert_has(python, json!({ "modes": ["stdin", "function"] }));
    let answer = execute(json!({ "code": python["example"], "stdin": "12", "version": python["versions"][0] }));
    assert_has(&answer, json!({ "stdout": "144\n", "version": python["versions"][0] }));
}

#[test]
fn a_wrong_value_is_named_in_the_terms_of_json() {
    const CASE: &str = r#"must be an object such as {"input": [1, 2], "expected": 3}"#;
    for (fields, error) in [
        (json!({ "tests": [[1, 2]] }), format!("`tests[0]` {CASE}, not a list")),
        (json!({ "tests": [["a", 1, null, null, 1, 1, 1, null]] }), format!("`tests[0]` {CASE}, not a list")),
        (json!({ "tests": ["1 at line 2"] }), format!("`tests[0]` {CASE}, not \"1 at line 2\"")),
        (json!({ "tests": { "input": 1 } }), "`tests` must be a list, not an object".into()),
        (json!({ "stopOnFailure": 1 }), "`stopOnFailure` must be true or false, not `1`".into()),
        (json!({ "resultFrom": -1 }), "`resultFrom` must be a whole number, 0 or more, not `-1`".into()),
        (json!({ "checker": [] }), "`checker` must be an object, not a list".into()),
        (json!({ "mode": "call" }), "`mode` must be `function` or `stdin`, not `call`".into()),
    ] {
        let body = crate::support::with(json!({ "language": "python", "code": "", "tests": [] }), fields);
        assert_eq!(shared().send("POST", "/api/test", body.to_string().as_bytes()).body()["error"], error);
    }
}
