//! Files in and out, and snapshots of them.

use std::io::Write;

use serde_json::json;

use super::client::{Caller, OwnStore};
use crate::support::{assert_has, read_until_closed, shared};

#[test]
fn any_file_goes_in_and_comes_out_whole() {
    let session = Caller::of(shared()).open(json!({}));
    // Larger than any other request may be, and as JSON it would be millions of values.
    let large = b"1,2,\xff\r\n".repeat(5 << 20);
    for (name, content) in [("a%20b/%C3%A9.csv", &large[..]), ("empty", b""), ("/tmp/x", b"<script>")] {
        assert_has(
            &session.send("PUT", &format!("/files/{name}"), content),
            json!({ "http": 200, "size": content.len() }),
        );
        assert!(session.read(name) == content, "{name}");
    }
    let download = session.caller.bytes("GET", &session.path("/files//tmp/x"), b"");
    assert_eq!(download.headers()["content-disposition"], "attachment");
    let listing =
        json!({ "entries": [{ "name": "a b", "type": "folder" }, { "name": "empty", "type": "file", "size": 0 }] });
    assert_has(&session.send("GET", "/files/", b""), listing);
    assert_has(&session.send("DELETE", "/files/a%20b", b""), json!({ "http": 200 }));
    session.exec("mkfifo pipe");
    for (method, name, status, error) in [
        ("GET", "a%20b", 404, "~/home/user/a b: there is no such file"),
        ("GET", "pipe", 400, "~not a regular file"),
        ("GET", "/dev/zero", 400, "~not a regular file"),
        ("GET", "a%00", 400, "~NUL"),
        ("GET", "%ff", 400, "~UTF-8"),
        ("PUT", "/etc/x", 403, "~only /home/user, /workspace, /tmp are writable"),
        ("PUT", "/tmp", 400, "~not a regular file"),
        ("DELETE", "/home/user", 403, "~cannot be removed"),
    ] {
        assert_has(&session.send(method, &format!("/files/{name}"), b""), json!({ "http": status, "error": error }));
    }
}

#[test]
fn a_write_that_fails_leaves_the_file_as_it_was() {
    let store = OwnStore::new();
    let server = store.serve(&["--session-disk-mb=2"]);
    let session = Caller::of(&server).open(json!({ "files": [{ "name": "kept", "content": "old" }] }));
    let full = session.send("PUT", "/files/kept", &vec![1; 9 << 20]);
    assert_has(&full, json!({ "http": 413, "code": "no_space", "error": "~disk is full" }));

    let head = format!("PUT {} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99", session.path("/files/kept"));
    let mut connection = server.raw(format!("{head}\r\n\r\n"));
    connection.write_all(b"part").and_then(|()| connection.shutdown(std::net::Shutdown::Write)).unwrap();
    assert!(!read_until_closed(connection).contains("200 OK"));
    assert_has(&session.exec("ls -A; cat kept"), json!({ "stdout": "kept\nold" }));
    let too_much = json!({ "files": [{ "name": "large", "content": "x".repeat(3 << 20) }] });
    assert_has(&session.caller.try_open(too_much), json!({ "http": 413, "error": "~disk is full" }));
}

#[test]
fn a_snapshot_keeps_files_across_a_restart_within_a_quota() {
    let (store, flags) = (OwnStore::new(), ["--stored-mb-per-caller=4"]);
    let fill = "mkdir -p d/empty; head -c 2500000 /dev/urandom >d/data; ln -s d/data link; mkfifo pipe
        echo 'echo ran' >/workspace/run; chmod 750 /workspace/run; echo t >/tmp/t; touch -d 2001-02-03 d/data";
    let look = "cksum link; /workspace/run; cat /tmp/t; stat -c '%n %a %F' d/empty link /workspace/run; date -r d/data";
    let server = store.serve(&flags);
    let session = Caller::of(&server).with_key("mine").open(json!({}));
    session.exec(fill);
    let (before, snapshot) = (session.exec(look)["stdout"].clone(), session.post("/snapshot", json!({}))["id"].clone());
    assert_has(&session.post("/snapshot", json!({})), json!({ "http": 413, "code": "quota_exceeded" }));
    session.exec("rm -r d; truncate -s 1T sparse");
    assert_has(&session.post("/snapshot", json!({})), json!({ "http": 400, "error": "~sparse: file too large" }));
    drop((session, server));

    let server = store.serve(&flags);
    let caller = Caller::of(&server).with_key("mine");
    let copy = caller.open(json!({ "snapshot": snapshot, "files": [{ "name": "d/more", "content": "more" }] }));
    assert_has(&copy.exec(look), json!({ "status": "ok", "stdout": before }));
    assert_eq!(copy.read("d/more"), b"more");
    assert_has(&caller.send("GET", "/api/snapshots", b""), json!({ "snapshots": [{ "id": snapshot }] }));
    caller.send("DELETE", &format!("/api/snapshots/{}", snapshot.as_str().unwrap()), b"");
    assert_has(&caller.try_open(json!({ "snapshot": snapshot })), json!({ "http": 404, "code": "snapshot_not_found" }));
    assert_has(&copy.post("/snapshot", json!({})), json!({ "http": 200 }));
}
