//! Commands, in the foreground and the background.

use serde_json::json;

use super::client::Caller;
use crate::support::{assert_has, eventually, shared};

#[test]
fn a_command_has_its_input_folder_and_variables() {
    let session = Caller::of(shared())
        .open(json!({ "env": { "A": "1", "B": "1" }, "files": [{ "name": "src/x", "content": "" }] }));
    let request =
        json!({ "command": "cat; echo $A$B $PWD; ls; exit 3", "stdin": "in\n", "cwd": "src", "env": { "B": "2" } });
    let expected = json!({ "stdout": "in\n12 /home/user/src\nx\n", "exitCode": 3, "status": "runtime_error" });
    assert_has(&session.post("/exec", request), expected);
    assert_has(&session.exec("realpath /box /mnt/data ~"), json!({ "stdout": "/home/user\n".repeat(3) }));
    let lost = session.post("/exec", json!({ "command": "true", "cwd": "/nowhere" }));
    assert_has(&lost, json!({ "status": "runtime_error", "stderr": "~cannot enter /nowhere" }));
}

#[test]
fn a_timeout_ends_a_command_and_spares_the_background() {
    let session = Caller::of(shared()).open(json!({}));
    let pid = session.post("/exec", json!({ "command": "exec sleep 600", "background": true }))["pid"].clone();
    // It goes on printing to its command's own output, which nobody reads any more.
    assert_has(&session.exec("(yes | head -c 300000; echo -n done >flag) &"), json!({ "status": "ok" }));
    let request = json!({ "command": "sleep 600 & echo $! >child; echo begun; wait", "limits": { "timeoutMs": 1000 } });
    assert_has(&session.post("/exec", request), json!({ "status": "timeout", "stdout": "begun\n", "exitCode": 137 }));
    eventually(|| session.read("flag") == b"done" && session.exec("kill -0 $(cat child)")["exitCode"] == 1);
    assert_has(&session.exec(&format!("kill -0 {pid}")), json!({ "status": "ok" }));
}

#[test]
fn a_session_holds_only_so_many_commands() {
    let session = Caller::of(shared()).open(json!({}));
    let start = || session.post("/exec", json!({ "command": "exec sleep 600", "background": true }));
    let refusal = std::iter::repeat_with(start).take(200).find(|answer| answer["http"] != 200);
    assert_has(&refusal.unwrap(), json!({ "http": 429, "code": "session_busy", "error": "~limited to 128" }));
    session.run("import os; os.kill(-1, 9)");
    eventually(|| session.exec("true")["status"] == "ok");
}

#[test]
fn a_command_under_setsid_is_waited_for() {
    let session = Caller::of(shared()).open(json!({}));
    assert_has(
        &session.exec("setsid sh -c 'sleep 0.2; echo late; exit 3'"),
        json!({ "stdout": "late\n", "exitCode": 3 }),
    );
    assert_has(&session.exec("setsid -f sleep 600 >/dev/null 2>&1"), json!({ "exitCode": 0 }));
}
