//! Problems that are stored once.

use serde_json::{Value, json};

use super::{program, statuses};
use crate::caller::{Caller, OwnStore};
use crate::support::{assert_has, shared, with};

const PATH: &str = "/api/problems";

impl Caller {
    fn store(&self, problem: &Value) -> String {
        let answer = self.send("POST", PATH, problem.to_string().as_bytes());
        answer["id"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    fn submit(&self, id: &str, code: &str, more: Value) -> Value {
        let body = with(json!({ "language": "python", "code": code, "problem": id }), more);
        self.send("POST", "/api/test", body.to_string().as_bytes())
    }
}

#[test]
fn long_values_are_judged_as_if_they_had_been_sent() {
    let (caller, text) = (Caller::of(shared()), "é \"line\"\n".repeat(150_000));
    let fed = [text.clone(), text.replace('\n', " \r\n"), text.clone() + "more"]
        .map(|it| json!({ "stdin": text, "expected": it }));
    // Standard input is a file with nothing else in it.
    let echo = "import os, sys; sys.stdout.buffer.write(os.pread(0, 2**30, 0))";
    let report = caller.submit(&caller.store(&json!({ "tests": fed })), echo, json!({}));
    assert_eq!(statuses(&report), ["ok", "ok", "wrong_answer"]);
    assert_has(&report["results"][2], json!({ "message": "~line 150001", "input": "~[…]", "truncated": true }));
    assert!(report.to_string().len() < 200_000);

    let same = program("testlib", "sys.exit(len({open(path, 'rb').read() for path in sys.argv[1:]}) - 1)");
    let function = json!({ "language": "python", "code": "def check(given, expected, actual): return given == expected == actual" });
    for checker in [same, function] {
        let id = caller.store(&json!({ "tests": fed, "checker": checker }));
        assert_eq!(statuses(&caller.submit(&id, echo, json!({}))), ["ok", "wrong_answer", "wrong_answer"]);
    }

    // The first fills the manifest, so that the others are stored.
    let filler = json!({ "input": [["x".repeat(8 << 20)]], "expected": 1 });
    let list = Vec::from_iter(0..999);
    let called = json!([filler, { "input": list, "expected": 999 }, { "args": [list], "expected": list }, { "input": text, "expected": 1_350_000 }]);
    let report = caller.submit(&caller.store(&json!({ "tests": called })), "def size(it): return len(it)", json!({}));
    assert_eq!(statuses(&report), ["ok", "ok", "wrong_answer", "ok"]);
}

#[test]
fn a_large_input_is_read_without_a_copy_and_holds_nothing_else() {
    let case = |letter: &str| json!({ "stdin": letter.repeat(3 << 20), "expected": format!("{letter} 3145728 True") });
    let caller = Caller::of(shared());
    let id = caller.store(&json!({ "tests": [case("a"), case("b")] }));
    let code = "import os; data = open('/dev/stdin').read()
print(*set(data), len(data), os.fstatvfs(0).f_flag & os.ST_RDONLY > 0)";
    for _ in 0..2 {
        assert_eq!(statuses(&caller.submit(&id, code, json!({}))), ["ok", "ok"]);
    }
    let in_node = json!({ "language": "javascript" });
    let code = "const data = require('fs').readFileSync(0, 'utf8'); console.log(data[0], data.length, 'True')";
    assert_eq!(statuses(&caller.submit(&id, code, in_node)), ["ok", "ok"]);
}

#[test]
fn the_same_content_has_the_same_id_however_it_is_written() {
    let (caller, [input, output]) = (Caller::of(shared()), ["i", "o"].map(|it| it.repeat(999)));
    let id = caller.store(&json!({ "tests": [{ "stdin": input, "expected": output }] }));
    let again = format!(
        "\u{feff}\r\n{:#}",
        json!({ "extra": 1, "tests": [{ "output": output, "stdin": input }], "checker": null })
    );
    assert_has(
        &caller.send("POST", PATH, again.as_bytes()),
        json!({ "id": id, "isNew": false, "warnings": ["~`extra`"] }),
    );
    assert_ne!(caller.store(&json!({ "tests": [{ "stdin": output, "expected": input }] })), id);
    assert_eq!(statuses(&caller.submit(&id.to_uppercase(), "print('o' * 999)", json!({}))), ["ok"]);
}

#[test]
fn a_wrong_problem_names_its_cause() {
    let caller = Caller::of(shared());
    let with_case = |more| with(json!({ "tests": [{ "expected": 1 }] }), more).to_string();
    for (body, status, cause) in [
        (String::new(), 400, "not JSON"),
        ("[]".into(), 400, "must be a JSON object"),
        (format!(r#"{{"tests":[{{"stdin":"{}"#, "x".repeat(9999)), 400, "not JSON"),
        (with_case(json!({})) + "x", 400, "not JSON"),
        (format!(r#"{{"tests":[{{"input":{}"#, "[".repeat(999)), 413, "depth"),
        (json!({ "tests": vec![json!({}); 10_001] }).to_string(), 413, "10000 cases"),
        (json!({ "tests": [{ "stdin": "1" }] }).to_string(), 400, "`tests[0]` has no expectation"),
        (with_case(json!({ "code": "" })), 400, "`code` belongs to a submission"),
        (with_case(json!({ "limits": { "memoryMb": 1e9 } })), 400, "`limits.memoryMb`"),
        (with_case(json!({ "submitters": ["tbx_secret"] })), 400, "never send a key's secret"),
        (with_case(json!({ "checker": { "language": "python", "code": "x".repeat(33 << 20) } })), 413, "32 MiB"),
    ] {
        assert_has(
            &caller.send("POST", PATH, body.as_bytes()),
            json!({ "http": status, "error": format!("~{cause}") }),
        );
    }
    let id = caller.store(&json!({ "tests": vec![json!({ "expected": 1 }); 10_000], "stopOnFailure": true }));
    assert_has(&caller.submit(&id, "", json!({})), json!({ "total": 10_000, "passed": 0 }));
    assert_has(&caller.submit(&id, "", json!({ "compare": "exact" })), json!({ "http": 400, "error": "~`compare`" }));
    assert_has(&caller.submit("none", "", json!({})), json!({ "http": 404 }));
    let titled = caller.submit("Two Sum", "print(1)", json!({ "tests": [{ "expected": 1 }] }));
    assert_has(&titled, json!({ "passed": 1, "warnings": ["~was ignored"] }));
}

#[test]
fn a_problem_is_its_owners_and_lasts_within_a_quota() {
    let (store, flags) = (OwnStore::new(), ["--require-key", "--stored-mb-per-caller", "2"]);
    let keys = [store.new_key(&[]), store.new_key(&[])];
    let callers = |server: &_| keys.each_ref().map(|key| Caller::of(server).with_key(key["key"].as_str().unwrap()));
    let secret = "CANARY".repeat(200_000);
    let tests = json!([{ "stdin": "a", "expected": "a", "hidden": false }, { "stdin": secret, "expected": "CANARY" }]);
    let problem = json!({ "tests": tests, "limits": { "timeoutMs": 9000 } });
    let first = store.serve(&flags);
    let id = callers(&first)[0].store(&problem);
    drop(first);

    let server = store.serve(&flags);
    let ([owner, student], path, echo) = (callers(&server), format!("{PATH}/{id}"), "print(input())");
    assert_has(&owner.submit(&id, echo, json!({})), json!({ "results": [{ "passed": true }, { "input": "~CANARY" }] }));
    assert_has(&Caller::of(&server).send("POST", PATH, b"{}"), json!({ "http": 401 }));
    assert_has(&student.submit(&id, echo, json!({})), json!({ "http": 404 }));

    let sharing = json!({ "submitters": [student.send("GET", "/api/credits", b"")["keyId"]] }).to_string();
    assert_has(&owner.send("PATCH", &path, sharing.as_bytes()), json!({ "submitters": [keys[1]["id"]], "cases": 2 }));
    let report = student.submit(&id, echo, json!({ "limits": { "timeoutMs": 1 } }));
    assert_has(
        &report,
        json!({ "results": [{ "actual": "a\n" }, { "status": "wrong_answer" }], "warnings": ["~own `limits`"] }),
    );
    assert!(!report.to_string().contains("CANARY"));
    for (method, body) in [("GET", ""), ("PATCH", &*sharing), ("DELETE", "")] {
        assert_has(&student.send(method, &path, body.as_bytes()), json!({ "http": 404 }));
    }
    assert_has(&student.send("GET", PATH, b""), json!({ "problems": [] }));

    let other = with(problem.clone(), json!({ "ignoreCase": true }));
    assert_has(&owner.send("POST", PATH, other.to_string().as_bytes()), json!({ "error": "~stored-mb-per-caller" }));
    // Each owner's copy is its own.
    assert_eq!(student.store(&problem), id);
    assert_has(&owner.send("DELETE", &path, b""), json!({ "http": 200 }));
    assert_has(&owner.submit(&id, echo, json!({})), json!({ "http": 404 }));
    let job = json!({ "type": "test", "language": "python", "code": echo, "problem": id, "detail": "summary" });
    let batch = student.send("POST", "/api/batch", json!({ "jobs": [job, job] }).to_string().as_bytes());
    assert_has(&batch, json!({ "results": [{ "data": { "passed": 1 } }, { "data": { "passed": 1 } }] }));
    owner.store(&other);
}

#[test]
fn a_submitter_is_told_only_what_a_judge_means_for_it() {
    let store = OwnStore::new();
    let (keys, server) = ([store.new_key(&[]), store.new_key(&[])], store.serve(&["--require-key"]));
    let [owner, student] = keys.map(|key| Caller::of(&server).with_key(key["key"].as_str().unwrap()));
    let write = "for name, text in [('judge', 'CANARY'), ('team', 'Try again')]: open(f'{sys.argv[3]}{name}message.txt', 'w').write(text)";
    for (checker, message) in [
        (program("testlib", "int('x')  # CANARY"), "The checker rejected the answer."),
        (program("kattis", &format!("{write}\nsys.exit(43)")), "The checker rejected the answer: Try again"),
        (json!({ "language": "c", "protocol": "kattis", "code": "CANARY" }), "~owner can see why"),
    ] {
        let id = owner.store(&json!({ "tests": [{ "hidden": false }], "checker": checker, "submitters": ["*"] }));
        let [told, report] = [&owner, &student].map(|caller| caller.submit(&id, "", json!({})));
        assert_has(&report, json!({ "results": [{ "message": message }] }));
        assert!(told.to_string().contains("CANARY") && !report.to_string().contains("CANARY"), "{report}");
    }
}
