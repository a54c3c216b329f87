//! Judge0's submissions as stored things: their queue, owners, lifetime and callbacks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{DataDir, balance, get};
use crate::support::{Server, assert_has, eventually, with};

fn python(code: &str) -> Value {
    json!({ "language_id": 71, "source_code": code })
}

fn token(answer: &Value) -> String {
    answer["token"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
}

fn finished(server: &Server, path: &str) -> Value {
    eventually(|| get(server, path)["status"]["id"].as_u64().unwrap() > 2);
    get(server, path)
}

#[test]
fn a_batch_pays_for_its_valid_runs_and_only_their_owner_reads_them() {
    let data_dir = DataDir::new();
    let (key, other, server) =
        (data_dir.key(&["--balance", "1"]), data_dir.key(&[]), data_dir.serve(&["--require-key"]));
    let post = |submissions: Value| {
        let body = json!({ "submissions": submissions }).to_string();
        server.send("POST", &format!("/key/{key}/submissions/batch?wait=true"), body.as_bytes())
    };
    let thrice = with(python("print(2)"), json!({ "number_of_runs": 3 }));
    let (head, answers) = post(json!([python("print(1)"), python(""), thrice])).into_parts();
    assert_eq!((head.status.as_u16(), &answers[1]), (201, &json!({ "source_code": ["can't be blank"] })));
    for (submissions, status) in [(json!([python("")]), 422), (json!([]), 400), (json!(vec![python("1"); 21]), 400)] {
        assert_eq!(post(submissions).status(), status);
    }

    let [first, last] = [token(&answers[0]), token(&answers[2])];
    for token in [&first, &last] {
        finished(&server, &format!("/key/{key}/submissions/{token}"));
    }
    let both =
        |key| get(&server, &format!("/submissions/batch?tokens={last},x,{first}&fields=stdout&X-Auth-Token={key}"));
    assert_eq!(both(&key)["submissions"], json!([{ "stdout": "2\n" }, null, { "stdout": "1\n" }]));
    assert_eq!(both(&other)["submissions"], json!([null, null, null]));
    assert_has(&get(&server, &format!("/key/{other}/submissions/{first}")), json!({ "http": 404 }));
    assert_has(&get(&server, &format!("/submissions/{first}")), json!({ "http": 401 }));

    let page =
        json!({ "submissions": [{ "token": first }], "meta": { "total_count": 2, "prev_page": 1, "next_page": null } });
    assert_has(&get(&server, &format!("/key/{key}/submissions?per_page=1&page=2")), page);
    assert_has(&get(&server, &format!("/key/{other}/submissions")), json!({ "submissions": [] }));
    assert_eq!(balance(&server, &key), "0.60");

    let free = data_dir.serve(&[]);
    assert_has(&get(&free, &format!("/submissions/{first}")), json!({ "http": 404 }));
    assert_has(&get(&free, "/submissions"), json!({ "http": 403 }));
}

#[test]
fn unfinished_submissions_survive_a_crash_and_are_charged_once() {
    let data_dir = DataDir::new();
    let (key, flags) =
        (data_dir.key(&["--balance", "1"]), ["--require-key", "--slots", "1", "--max-timeout-ms", "600000"]);
    let (mut server, path) = (data_dir.serve(&flags), format!("/key/{key}/submissions"));
    let done = format!("{path}/{}", token(&server.post(&format!("{path}?wait=true"), &python("print(0)"))));
    let endless = with(python("import time; time.sleep(600)"), json!({ "wall_time_limit": 600 }));
    let [running, waiting] =
        [endless, python("print(1)")].map(|body| format!("{path}/{}", token(&server.post(&path, &body))));
    eventually(|| get(&server, &running)["status"]["id"] == 2);
    assert_has(&get(&server, &waiting), json!({ "status": { "description": "In Queue" }, "stdout": null }));
    server.signal(Signal::KILL);
    server.process.wait().unwrap();

    // This ceiling stops the endless submission.
    let server = data_dir.serve(&["--require-key", "--max-timeout-ms", "3000"]);
    assert_has(&finished(&server, &running), json!({ "status": { "id": 5 } }));
    assert_has(&finished(&server, &waiting), json!({ "stdout": "1\n" }));
    assert_has(&get(&server, &done), json!({ "stdout": "0\n" }));
    assert_eq!(balance(&server, &key), "0.70");
}

#[test]
fn a_flood_holds_up_no_other_caller() {
    let data_dir = DataDir::new();
    let ([flood, other], server) =
        ([(); 2].map(|()| data_dir.key(&[])), data_dir.serve(&["--require-key", "--slots", "1"]));
    let slow = json!({ "submissions": vec![python("import time; time.sleep(1)"); 20] }).to_string();
    let mut last = Value::Null;
    for _ in 0..5 {
        last = server.send("POST", &format!("/key/{flood}/submissions/batch"), slow.as_bytes()).into_body()[19].take();
    }
    let path = format!("/key/{other}/submissions");
    finished(&server, &format!("{path}/{}", token(&server.post(&path, &python("1")))));
    assert_has(&get(&server, &format!("/key/{flood}/submissions/{}", token(&last))), json!({ "status": { "id": 1 } }));
}

#[test]
fn submissions_expire_and_a_full_store_refuses_for_nothing() {
    let data_dir = DataDir::new();
    let server = data_dir.serve(&["--keep-submissions", "1s"]);
    let path = format!("/submissions/{}", token(&server.post("/submissions", &python("1"))));
    eventually(|| get(&server, &path)["http"] == 404);

    let (key, full) = (data_dir.key(&["--balance", "1"]), data_dir.serve(&["--require-key", "--submissions-mb", "0"]));
    let path = format!("/key/{key}/submissions");
    assert_has(&full.post(&path, &python("1")), json!({ "http": 503, "error": "~--submissions-mb" }));
    assert_eq!(balance(&full, &key), "1.00");
    assert_has(&full.post(&format!("{path}?wait=true"), &python("print(1)")), json!({ "stdout": "1\n" }));
}

/// Takes one request, and returns its first line and its body.
fn answer(listener: &TcpListener, head: &str) -> (String, Value) {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let lines: Vec<_> = (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let body = serde_json::from_reader((&mut stream).take(length)).unwrap();
    write!(stream.get_mut(), "HTTP/1.1 {head}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
    (lines[0].clone(), body)
}

#[test]
fn a_callback_goes_only_to_a_listed_host_and_follows_no_redirect() {
    let [listed, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [host, other] = [&listed, &unlisted].map(|listener| listener.local_addr().unwrap().to_string());
    let data_dir = DataDir::new();
    let server = data_dir.serve(&["--callback-host", &host]);
    let submit = |path, url: String| server.post(path, &with(python("print(1)"), json!({ "callback_url": url })));
    let refused = submit("/submissions", format!("http://{other}/"));
    assert_has(&refused, json!({ "http": 422, "callback_url": ["~--callback-host"] }));

    let token = token(&submit("/submissions", format!("http://{host}/done?id=7")));
    let (line, body) = answer(&listed, "503 Busy");
    assert_eq!(line, "PUT /done?id=7 HTTP/1.1");
    assert_has(&body, json!({ "token": token, "stdout": "MQo=", "status": { "id": 3 } }));
    assert_eq!(answer(&listed, &format!("307 Moved\r\nlocation: http://{other}/")).1, body);

    submit("/submissions?wait=true", format!("http://{host}/waited"));
    assert_eq!(answer(&listed, "200 OK").0, "PUT /waited HTTP/1.1");
    unlisted.set_nonblocking(true).unwrap();
    assert!(unlisted.accept().is_err());
}
