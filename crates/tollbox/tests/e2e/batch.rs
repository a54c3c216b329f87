//! `tollbox batch`.

use std::fs;
use std::io::Write;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{Server, assert_has, data_dir, eventually, shared, tollbox};

fn folder_with(jobs: impl AsRef<[u8]>) -> TempDir {
    shared();
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("jobs.jsonl"), jobs).unwrap();
    folder
}

fn lines(jobs: impl IntoIterator<Item = Value>) -> String {
    jobs.into_iter().map(|job| format!("{job}\n")).collect()
}

/// Its output differs each time that it runs.
fn random_job(seconds: f64) -> Value {
    json!({ "type": "execute", "language": "bash", "code": format!("sleep {seconds}; echo $SRANDOM") })
}

fn command(folder: &TempDir, flags: &[&str]) -> Command {
    let mut command = tollbox();
    command.args(["batch", "jobs.jsonl", "--json"]).args(flags).current_dir(folder);
    command
}

/// The summary, with the exit `code`, `stderr` and the `results`.
fn batch(folder: &TempDir, flags: &[&str]) -> Value {
    let output = command(folder, flags).output().unwrap();
    let mut summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (summary["code"], summary["stderr"]) =
        (output.status.code().into(), String::from_utf8_lossy(&output.stderr).into());
    summary["results"] = results(folder).into();
    summary
}

fn results(folder: &TempDir) -> Vec<Value> {
    let text = fs::read_to_string(folder.path().join("jobs.results.jsonl")).unwrap_or_default();
    text.lines().flat_map(serde_json::from_str).collect()
}

#[test]
fn results_come_in_order_and_a_bad_line_costs_no_other() {
    let add = "def add(a, b): return a + b";
    let mut jobs = lines([
        json!({ "type": "execute", "id": "slow", "language": "bash", "code": "sleep 0.3; echo 1" }),
        json!({ "type": " Verify", "language": "Python3", "code": add, "tests": "assert add(1, 1) == 3" }),
        json!({ "type": "test", "language": "py", "code": add, "tests": [{ "input": [1, 1], "expected": 2 }] }),
        json!({ "type": "multi", "language": "bash", "files": [{ "content": "exit 3" }] }),
        json!({ "type": "execute", "language": "pyton", "code": "" }),
        json!({ "language": "bash", "code": "" }),
    ])
    .into_bytes();
    jobs.extend(b"\n{\"type\": NaN}\n[1]\n\"\xff\"\n");
    jobs.extend([&vec![b'x'; 33 << 20][..], b"\n", random_job(0.0).to_string().as_bytes()].concat());
    for flags in [&[][..], &["--server", &shared().url]] {
        let summary = batch(&folder_with(&jobs), flags);
        assert_has(&summary, json!({ "code": 1, "total": 11, "passed": 3, "failed": 2, "errors": 6 }));
        assert_has(&summary, json!({ "stderr": "~line 8: it is not JSON" }));
        let expected = json!([
            { "format": 1, "line": 1, "id": "slow", "type": "execute", "passed": true, "result": { "stdout": "1\n" } },
            { "line": 2, "type": "verify", "passed": false, "result": { "verdict": "fail" } },
            { "line": 3, "passed": true, "result": { "data": { "passed": 1 } } },
            { "line": 4, "passed": false, "result": { "data": { "exitCode": 3 } } },
            { "line": 5, "code": "unknown_language", "error": "~python", "passed": null },
            { "line": 6, "code": "invalid_request", "error": "~`type`" },
            { "line": 8, "code": "invalid_json", "error": "~NaN and Infinity in quotes" },
            { "line": 9, "error": "~one JSON object" },
            { "line": 10, "error": "~UTF-8" },
            { "line": 11, "code": "too_large" },
            { "line": 12, "passed": true },
        ]);
        assert_has(&summary["results"], expected);
    }
}

#[test]
fn a_checkers_fault_is_an_error_and_no_failed_sample() {
    let job = |verdict: &str| {
        let checker = json!({ "language": "py", "code": format!("def check(a, b, c): return {verdict}") });
        json!({ "type": "test", "taskId": "a", "language": "py", "code": "print(1)", "tests": [{ "stdin": "" }], "checker": checker })
    };
    let summary = batch(&folder_with(lines([job("True"), job("1 / 0")])), &[]);
    assert_has(&summary, json!({ "passed": 1, "failed": 0, "errors": 1, "passAt": { "1": 1.0 } }));
    assert_has(
        &summary["results"][1],
        json!({ "code": "judge_error", "passed": null, "result": { "success": false } }),
    );
}

#[test]
fn jobs_are_read_however_they_are_saved_or_piped() {
    let clean = lines(vec![json!({ "type": "execute", "language": "bash", "code": "echo é" }); 2]);
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let expected = json!([{ "line": 1, "result": { "stdout": "é\n" } }, { "line": 2, "passed": true }]);
    for saved in [windows.as_bytes(), &utf16] {
        assert_has(&batch(&folder_with(saved), &[]), json!({ "code": 0, "results": expected }));
    }
    let folder = folder_with("");
    assert_has(&batch(&folder, &[]), json!({ "code": 2, "stderr": "~holds no jobs" }));
    let mut piped = tollbox();
    piped.args(["batch", "-", "-o", "jobs.results.jsonl"]).current_dir(&folder);
    let mut piped = piped.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    piped.stdin.take().unwrap().write_all(clean.as_bytes()).unwrap();
    assert!(piped.wait_with_output().unwrap().stdout.starts_with(b"2 jobs: 2 passed, 0 failed, 0 errors\n"));
    assert_has(&results(&folder).into(), expected);
}

#[test]
fn pass_at_k_is_unbiased_and_counts_a_refused_sample_as_failed() {
    let sample =
        |field: &str, task: Value, code| json!({ "type": "execute", field: task, "language": "bash", "code": code });
    let first = ["true", "true", "false", "false", "false"].map(|code| sample("task_id", json!("a"), json!(code)));
    let second = [json!("true"), json!("false"), json!([])].map(|code| sample("taskId", json!(7), code));
    let folder = folder_with(lines(first.into_iter().chain(second)));
    // (2/5 + 1/3) / 2, and (7/10 + 2/3) / 2.
    let summary = batch(&folder, &["-k", "1,2,4"]);
    assert_eq!(summary["passAt"], json!({ "1": 0.366666667, "2": 0.683333333, "4": null }));
    assert_eq!((&summary["tasks"], &batch(&folder, &[])["passAt"]), (&json!(2), &json!({ "1": 0.366666667 })));
}

#[test]
fn a_killed_batch_resumes_even_from_half_a_line() {
    let folder = folder_with(lines(vec![random_job(0.1); 12]));
    let mut killed = command(&folder, &["--parallel", "1"]).spawn().unwrap();
    eventually(|| results(&folder).len() >= 3);
    killed.kill().and(killed.wait()).unwrap();
    let path = folder.path().join("jobs.results.jsonl");
    let text = fs::read(&path).unwrap();
    fs::write(&path, &text[..text.len() - 9]).unwrap();

    let before = results(&folder);
    let summary = batch(&folder, &[]);
    assert_has(&summary, json!({ "code": 0, "total": 12, "passed": 12, "resumed": before.len() }));
    assert_eq!(results(&folder)[..before.len()], before);
    assert_eq!(Vec::from_iter(results(&folder).iter().map(|it| it["line"].clone())), Vec::from_iter(1..=12));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "only the jobs and the results are left");
}

#[test]
fn a_mended_line_is_run_and_no_other_file_is_overwritten() {
    let good = random_job(0.0);
    let folder = folder_with(format!("oops\n{good}\n"));
    let first = batch(&folder, &[]);
    let rerun = |jobs: String| fs::write(folder.path().join("jobs.jsonl"), jobs).map(|()| batch(&folder, &[])).unwrap();
    let mended = rerun(format!("{good}\r\n{good}\r\n"));
    assert_has(&mended, json!({ "code": 0, "resumed": 1, "results": [{ "passed": true }, first["results"][1]] }));

    for (jobs, words) in [(lines([good.clone(), random_job(0.5)]), "~line 2, which"), (lines([good]), "~no job")] {
        assert_has(&rerun(jobs), json!({ "code": 2, "stderr": words, "results": mended["results"] }));
    }
    assert_has(&batch(&folder, &["-o", "jobs.jsonl"]), json!({ "code": 2, "stderr": "~something else" }));
    assert_has(&batch(&folder, &["-o", "/dev/null"]), json!({ "code": 2, "stderr": "~regular file" }));
}

/// Passes connections on to `server`, but hangs up on the first `count` just as their answers come.
fn losing_answers(server: &Server, count: usize) -> String {
    let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.url.replace("http://", ""));
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (index, client) in listener.incoming().flatten().enumerate() {
            let server = TcpStream::connect(&address).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
            thread::spawn(move || match index < count {
                true => server.peek(&mut [0]).and(client.shutdown(Shutdown::Both)),
                false => std::io::copy(&mut &server, &mut &client).map(drop),
            });
        }
    });
    url
}

#[test]
fn a_busy_server_and_lost_answers_are_retried_and_each_job_is_paid_once() {
    let (folder, books) = (folder_with(lines(vec![random_job(0.1); 6])), tempdir().unwrap());
    std::os::unix::fs::symlink(data_dir().join("cache"), books.path().join("cache")).unwrap();
    let keys = |args: &[&str], books: &Path| -> Value {
        let output = tollbox().arg("keys").args(args).arg("--json").env("TOLLBOX_DATA_DIR", books).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let key = keys(&["create", "--balance", "1.00"], books.path());
    let data_dir = books.path().to_str().unwrap();
    let server = Server::start(&["--require-key", "--slots", "1", "--queue", "1", "--data-dir", data_dir]);
    let url = losing_answers(&server, 4);
    let flags = ["--server", &url, "--parallel", "4", "--api-key", key["key"].as_str().unwrap()];

    assert_has(&batch(&folder, &flags), json!({ "code": 0, "passed": 6 }));
    assert_has(&keys(&["list"], books.path()), json!([{ "balance": "0.40" }]));

    // A fresh run is a new purchase. It stops when the credit is gone, and keeps what that bought.
    fs::remove_file(folder.path().join("jobs.results.jsonl")).unwrap();
    let flags = [&flags[..2], &flags[4..], &["--parallel", "1"]].concat();
    assert_has(&batch(&folder, &flags), json!({ "code": 2, "stderr": "~4 of 6 results" }));
    assert_has(&batch(&folder, &flags[..2]), json!({ "code": 2, "stderr": "~--api-key" }));
}
