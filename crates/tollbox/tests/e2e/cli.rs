//! The command line.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Server, assert_has, shared, tollbox};

/// Runs a command in a folder that holds `files`, and returns what it did and any `out.xml` that it wrote.
fn run(files: &[(&str, &str)], args: &[&str]) -> Value {
    shared();
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
    }
    let mut command = tollbox();
    fs::File::open(folder.path().join("stdin")).into_iter().for_each(|stdin| _ = command.stdin(stdin));
    let output = command.args(args).current_dir(&folder).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    json!({ "code": output.status.code(), "stdout": stdout, "stderr": stderr, "xml": fs::read_to_string(folder.path().join("out.xml")).ok() })
}

#[test]
fn run_behaves_as_the_program_does_here_or_on_a_server() {
    let files = [
        ("p/a.py", "import sys, lib.b\r\nprint(input(), sys.argv[1:]); sys.exit(lib.b.N)"),
        ("p/lib/b.py", "N = 3"),
        ("stdin", "in"),
    ];
    for server in [&[][..], &["--server", &shared().url]] {
        let args = [&["run", "p/a.py", "p/lib/b.py"], server, &["--", "-x"]].concat();
        assert_has(&run(&files, &args), json!({ "code": 3, "stdout": "in ['-x']\n", "stderr": "" }));
    }
    assert_has(
        &run(&[("a.sh", "sleep 9")], &["run", "a.sh", "--timeout-ms", "99"]),
        json!({ "code": 137, "stderr": "~99 ms" }),
    );
    assert_has(
        &run(&[("a", "echo 1")], &["run", "a", "-l", "bash", "--json"]),
        json!({ "stdout": "~\"status\":\"ok\"" }),
    );
    assert_has(&run(&[("a", "")], &["run", "a"]), json!({ "code": 2, "stderr": "~--language" }));
    assert_has(&run(&[], &["run", "a.py"]), json!({ "code": 2, "stderr": "~a.py" }));
}

#[test]
#[ignore = "needs matplotlib: tollbox packages install python matplotlib"]
fn run_saves_figures_under_free_names() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.py"), "import matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()").unwrap();
    fs::write(folder.path().join("figure-001.png"), "mine").unwrap();
    let status = tollbox().args(["run", "a.py", "--timeout-ms", "60000"]).current_dir(&folder).status().unwrap();
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert!(status.success() && read("figure-001.png") == b"mine" && read("figure-002.png").starts_with(b"\x89PNG"));
}

#[test]
fn verify_reports_like_a_test_runner() {
    let tests = "def test_one(): assert add(0, 1) == 1\ndef test_two(): assert add(1, 1) == 3, '<b>\\x1b[2J'";
    let files = [("add.py", "def add(a, b): return a + b"), ("t.py", tests), ("good.py", "assert add(1, 1) == 2")];
    let failed = run(&files, &["verify", "add.py", "t.py", "--junit", "out.xml"]);
    assert_has(
        &failed,
        json!({ "code": 1, "stdout": "~ok   test_one\nFAIL test_two\n     line 2", "xml": "~failures=\"1\"" }),
    );
    assert!(!failed["xml"].to_string().contains("<b>") && !failed["stdout"].as_str().unwrap().contains('\x1b'));
    assert_has(
        &run(&files, &["verify", "add.py", "good.py"]),
        json!({ "code": 0, "stdout": "~PASS 1 passed, 0 failed" }),
    );
}

#[test]
fn junit_is_well_formed_whatever_a_job_prints() {
    let code =
        "def f(): print(*map(chr, [*range(0x100), 0xfffe, 0xffff, 0x10ffff]), ']]>'); raise Exception('a\\uffffb\\0')";
    let cases = r#"[{"name": "n\ufffe\u0001", "args": [], "expected": 1}]"#;
    let files = [("f.py", code), ("t\u{ffff}.py", "def test_f(): f()"), ("c\u{fffe}.json", cases)];
    for [command, tests] in [["verify", files[1].0], ["test", files[2].0]] {
        let result = run(&files, &[command, "f.py", tests, "--junit", "out.xml"]);
        let parse =
            "import sys, xml.etree.ElementTree as xml; print(xml.parse(sys.stdin).find('.//failure').get('message'))";
        let job = json!({ "language": "python", "code": parse, "stdin": result["xml"] });
        assert_has(&shared().post("/api/code/execute", &job), json!({ "stderr": "", "stdout": "~a\u{fffd}b" }));
    }
}

#[test]
fn test_reads_cases_however_they_are_saved_and_shows_a_diff() {
    let cases = [r#"{"input": [1], "expected": [1, 1]}"#, r#"{"input": [2], "expected": [2, 3]}"#];
    let list = format!("[{}]", cases.join(","));
    for saved in [format!("\u{feff}{list}\r\n"), format!(r#"{{"tests": {list}}}"#), cases.join("\r\n\r\n")] {
        let result = run(&[("f.js", "const twice = n => [n, n]"), ("c.json", &saved)], &["test", "f.js", "c.json"]);
        assert_has(&result, json!({ "code": 1, "stdout": "~FAIL #1 twice(2)\n     [1]: expected 3, got 2" }));
        assert_has(&result, json!({ "stdout": "~-   3\n     +   2" }));
    }
    assert_has(
        &run(&[("f.js", ""), ("c.json", "[\n{]")], &["test", "f.js", "c.json"]),
        json!({ "code": 2, "stderr": "~line 2" }),
    );
}

#[test]
fn languages_are_listed() {
    assert_has(&run(&[], &["languages", "list"]), json!({ "code": 0, "stdout": "~python" }));
}

#[test]
fn serve_stays_on_loopback_unless_opened() {
    assert_has(&run(&[], &["serve", "--listen", "0.0.0.0:0"]), json!({ "code": 2, "stderr": "~--open" }));
    assert_has(
        &run(&[], &["serve", "--open", "--allow-weak-limits"]),
        json!({ "code": 2, "stderr": "~--allow-weak-limits" }),
    );
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    shared();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}max-timeout-ms = 11\r\nmax_memory_mb = 12\r\nmax-output-bytes = 13\r\ncold = true\r\n")
        .unwrap();
    let mut command = tollbox();
    command.args(["serve", "--max-output-bytes", "33", "--config"]).arg(file.path());
    command.env("TOLLBOX_MAX_MEMORY_MB", "22").env("TOLLBOX_MAX_OUTPUT_BYTES", "23");
    let server = Server::of(command);
    for (field, ceiling) in [("timeoutMs", 11), ("memoryMb", 22), ("outputBytes", 33)] {
        let answer =
            server.post("/api/code/execute", &json!({ "language": "bash", "code": "", "limits": { field: 99 } }));
        assert_has(&answer, json!({ "error": format!("~to {ceiling},") }));
    }
    assert_has(
        &run(&[("tollbox.toml", "slotz = 1")], &["serve"]),
        json!({ "code": 2, "stderr": "~`slotz` is not a setting" }),
    );
}

#[test]
fn local_jobs_obey_the_limit_settings() {
    let files = [
        ("tollbox.toml", "timeout-ms = 300\nmax-memory-mb = 100"),
        ("slow.sh", "sleep 60"),
        ("jobs.jsonl", r#"{"type": "execute", "language": "bash", "code": "", "limits": {"memoryMb": 101}}"#),
    ];
    assert_has(&run(&files, &["run", "slow.sh"]), json!({ "stderr": "~300 ms" }));
    assert_has(&run(&files, &["run", "slow.sh", "--timeout-ms", "200"]), json!({ "stderr": "~200 ms" }));
    assert_has(&run(&files, &["run", "slow.sh", "--memory-mb", "101"]), json!({ "stderr": "~from 1 to 100," }));
    assert_has(&run(&files, &["batch", "jobs.jsonl"]), json!({ "code": 1, "stderr": "~from 1 to 100," }));

    // A server has defaults of its own, so only a flag is sent to it.
    let files = [("tollbox.toml", "timeout-ms = 99999999"), ("main.sh", "echo hi")];
    assert_has(&run(&files, &["run", "main.sh", "--server", &shared().url]), json!({ "code": 0, "stdout": "hi\n" }));
}
