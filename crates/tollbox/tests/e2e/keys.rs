//! What an operator can do with a key, and what its holder then meets.

use serde_json::{Value, json};

use crate::caller::{Caller, OwnStore};
use crate::support::{Folder, Server, assert_has, expect, tollbox, with};

struct Shop {
    server: Server,
    store: OwnStore,
}

impl Shop {
    fn open() -> Self {
        let store = OwnStore::new();
        Self { server: store.serve(&["--require-key"]), store }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = tollbox();
        command.arg("keys").args(line.split(' ')).arg("--data-dir").arg(self.store.0.path());
        command
    }

    fn keys(&self, line: &str) -> Value {
        serde_json::from_str(&expect(self.command(&format!("{line} --json")), 0, "")).unwrap()
    }

    /// The holder of the secret that the command prints.
    fn holder(&self, line: &str) -> Caller {
        Caller::of(&self.server).with_key(self.keys(line)["key"].as_str().unwrap())
    }
}

impl Caller {
    fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body.to_string().as_bytes())
    }

    fn execute(&self, more: Value) -> Value {
        self.post("/api/code/execute", with(json!({ "language": "python", "code": "" }), more))
    }

    fn balance(&self) -> Value {
        self.send("GET", "/api/credits", b"")["balance"].take()
    }
}

#[test]
fn a_key_is_topped_up_edited_and_expired() {
    let shop = Shop::open();
    let holder = shop.holder("create --name Grader --balance 0.05");
    assert_has(&holder.execute(json!({})), json!({ "http": 402 }));
    assert_has(&shop.keys("top-up grader $1"), json!({ "balance": "1.05" }));
    assert_has(&holder.execute(json!({})), json!({ "http": 200 }));

    let edited = shop.keys("edit Grader --name tutor --expires now --rate 9");
    assert_has(&edited, json!({ "name": "tutor", "balance": "0.95", "perMinute": 9 }));
    assert_has(&holder.execute(json!({})), json!({ "http": 401, "error": "~expired" }));
    let extended = shop.keys("edit tutor --expires 2999-06-30 --rate NONE");
    assert_has(&extended, json!({ "expires": "2999-06-30T23:59:59Z", "perMinute": null }));
    assert_has(&holder.execute(json!({})), json!({ "http": 200 }));

    assert_has(&shop.keys("edit tutor --balance none --expires never"), json!({ "balance": null, "expires": null }));
    for (line, cause) in [
        ("top-up tutor 1", "calls are free"),
        ("edit tutor", "nothing would change"),
        ("edit nobody --rate 1", "no live key"),
        ("edit tutor --expires 30", "a time such as 30d"),
        ("edit tutor --languages pyton", "the nearest are python"),
        ("edit tutor --max-memory-mb 1", "from 64"),
        ("usage --from 2026-02-30", "not a date"),
    ] {
        expect(shop.command(line), 2, cause);
    }
}

#[test]
fn a_rotated_key_keeps_what_it_owns() {
    let shop = Shop::open();
    let first = shop.holder("create --name a --balance 1");
    let id = first.post("/api/problems", json!({ "tests": [{ "expected": 1 }] }))["id"].take();
    let second = shop.holder("rotate a --grace 1h");
    assert_eq!([first.balance(), second.balance()], ["1.00", "1.00"]);
    let third = shop.holder("rotate a");
    for old in [first, second] {
        assert_has(&old.execute(json!({})), json!({ "http": 401, "error": "~replaced" }));
    }
    assert_has(&third.send("GET", "/api/problems", b""), json!({ "problems": [{ "id": id }] }));
    assert_has(&third.execute(json!({})), json!({ "http": 200 }));
    assert_has(&shop.keys("list"), json!([{ "name": "a", "balance": "0.90" }]));
}

#[test]
fn a_keys_languages_and_limits_bind_in_every_dialect_and_a_refusal_is_free() {
    let shop = Shop::open();
    let holder = shop.holder("create --balance 1 --languages Python3,PERL --max-timeout-ms 2000 --max-memory-mb 64");
    let (bash, only) = (json!({ "language": "bash", "code": "" }), "only perl, python");
    for (path, body, cause) in [
        ("/api/code/execute", bash.clone(), only),
        ("/api/batch", json!({ "jobs": [with(bash.clone(), json!({ "type": "check" }))] }), only),
        ("/run_code", bash, only),
        ("/api/v2/execute", json!({ "language": "bash", "version": "*", "files": [{ "content": "" }] }), only),
        ("/submissions", json!({ "language_id": 46, "source_code": "true" }), only),
        ("/submissions", json!({ "language_id": 71, "source_code": "1", "wall_time_limit": 3 }), "at most 2000 ms"),
        ("/verify", json!({ "language": "python", "code": "", "tests": "1", "limits": { "memoryMb": 65 } }), "64 MiB"),
        (
            "/api/test",
            json!({ "language": "python", "code": "", "tests": [{ "expected": "", "limits": { "timeoutMs": 2001 } }] }),
            "at most 2000 ms",
        ),
        ("/api/sessions", json!({}), "no sessions"),
    ] {
        let refusal = holder.post(path, body);
        // Judge0's clients expect a refused submission as a 422.
        let status = if path == "/submissions" { 422 } else { 403 };
        assert!(refusal["http"] == status && refusal.to_string().contains(cause), "{path}: {refusal}");
    }
    assert_eq!(holder.balance(), "1.00");
    // The defaults are lowered, so that a job need not know the key's limits.
    let endless = holder.execute(json!({ "code": "import time; time.sleep(9)" }));
    assert_has(&endless, json!({ "status": "timeout", "message": "~2000 ms" }));
    assert_has(&holder.execute(json!({ "code": "b'a' * (99 << 20)" })), json!({ "status": "memory_limit" }));
}

#[test]
fn a_keys_sessions_are_limited_in_number_and_memory() {
    let shop = Shop::open();
    let holder = shop.holder("create --name a --languages python --max-sessions 1 --max-memory-mb 200");
    let large = holder.post("/api/sessions", json!({ "limits": { "memoryMb": 201 } }));
    assert_has(&large, json!({ "http": 403, "error": "~200 MiB" }));
    assert_has(&holder.post("/api/sessions", json!({})), json!({ "http": 200 }));
    assert_has(&holder.send("GET", "/api/sessions", b""), json!({ "sessions": [{ "memoryMb": 200 }] }));
    assert_has(&holder.post("/api/sessions", json!({})), json!({ "code": "too_many_sessions" }));
    shop.keys("edit a --max-sessions 2");
    assert_has(&holder.post("/api/sessions", json!({})), json!({ "http": 200 }));
}

#[test]
fn usage_is_summed_by_name_and_date_and_a_holder_sees_only_its_own() {
    let shop = Shop::open();
    let holders = ["class", "class", "other"].map(|name| shop.holder(&format!("create --name {name} --balance 1")));
    holders.iter().for_each(|holder| assert_has(&holder.execute(json!({})), json!({ "http": 200 })));
    holders[0].post("/api/check", json!({ "language": "python", "code": "" }));

    assert_has(&shop.keys("usage class"), json!({ "total": { "calls": 3, "spent": "0.21" } }));
    let names = json!([{ "group": "class", "calls": 3 }, { "group": "other", "spent": "0.10" }]);
    assert_has(&shop.keys("usage --by name --from 2020-01-01"), json!({ "rows": names }));
    assert_has(&shop.keys("usage --to 2020-01-01"), json!({ "rows": [], "total": { "calls": 0 } }));

    let usage = |query: &str| holders[0].send("GET", &format!("/api/usage{query}"), b"");
    assert_has(&usage(""), json!({ "calls": 2, "spent": "0.11", "rows": [{}, {}] }));
    assert_has(&usage("?from=2999-01-01&to="), json!({ "calls": 0, "rows": [] }));
    assert_has(&usage("?from=today"), json!({ "http": 400, "error": "~`from`" }));
    assert_has(&Caller::of(&shop.server).send("GET", "/api/usage", b""), json!({ "http": 401 }));
}

#[test]
fn a_key_that_starts_a_new_ledger_says_so() {
    let folder = Folder::with(&[]);
    expect(folder.command("keys create --data-dir typo"), 0, "typo/ledger.sqlite, so a new one was started");
    let again = folder.command("keys create --data-dir typo").output().unwrap();
    assert!(!String::from_utf8_lossy(&again.stderr).contains("warning"));
}

#[test]
fn one_file_is_charged_as_one_and_keeps_its_name() {
    let (shop, folder) = (Shop::open(), Folder::with(&[("my job.py", "print(__file__[-9:])"), ("b.py", "")]));
    let key = shop.keys("create --balance 1")["key"].take();
    for (files, left) in [(&["my job.py"][..], "0.90"), (&["my job.py", "b.py"], "0.75")] {
        let mut run = folder.command(&format!("run --server {} --api-key {}", shop.server.url, key.as_str().unwrap()));
        run.args(files);
        assert_eq!(expect(run, 0, ""), "my job.py\n");
        assert_has(&shop.keys("list"), json!([{ "balance": left }]));
    }
}
