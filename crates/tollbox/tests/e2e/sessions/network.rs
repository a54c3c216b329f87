//! A session reaches only the hosts that the operator lists. Here those are this test's own listeners.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use serde_json::json;

use super::client::{Caller, OwnStore};
use crate::support::{Server, assert_has, zip};

/// Answers each request with what `answer` gives for its path. Returns its port, and the head of each request.
fn listen(answer: impl Fn(&str, u16) -> (&'static str, Vec<u8>) + Send + 'static) -> (u16, mpsc::Receiver<String>) {
    let (listener, (heads, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = Vec::from_iter(lines).join("\n");
            let (kind, body) = answer(head.split(' ').nth(1).unwrap_or_default(), port);
            _ = heads.send(head);
            let head = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    (port, received)
}

/// Asks the proxy for `target`, through a tunnel or not, and prints the last status line or the body.
const FETCH: &str = "import socket
def fetch(target, tunnel):
    proxy = socket.create_connection(('127.0.0.1', 3128)); replies = proxy.makefile('rb')
    if tunnel:
        proxy.sendall(f'CONNECT {target} HTTP/1.1\\r\\n\\r\\n'.encode())
        if b' 200 ' not in (status := replies.readline()): return status.decode().strip()
    proxy.sendall(f'GET {\"\" if tunnel else \"http://\" + target}/x?y HTTP/1.1\\r\\nHost: other\\r\\n\\r\\n'.encode())
    return replies.read().decode().strip().splitlines()[-1]";

#[test]
fn only_listed_hosts_are_reached_and_only_when_asked_for() {
    let [(listed, heads), (by_name_only, hidden), (unlisted, unseen)] =
        [(); 3].map(|()| listen(|_, _| ("text/plain", b"hello".into())));
    let store = OwnStore::new();
    let server =
        store.serve(&[&format!("--session-host=localhost:{listed},127.0.0.1:{listed},localhost:{by_name_only}")]);
    let session = Caller::of(&server).open(json!({ "network": true }));
    session.run(FETCH);
    for (target, expected) in [
        (format!("LocalHost:{listed}"), "~hello"),
        (format!("127.0.0.1:{listed}"), "~hello"),
        (format!("localhost:{by_name_only}"), "~private address"),
        (format!("localhost:{unlisted}"), "~not among the hosts"),
        (format!("127.0.0.1:{unlisted}"), "~not among the hosts"),
        (format!("2130706433:{unlisted}"), "~not among the hosts"),
        (format!("localhost:{listed}@127.0.0.1:{unlisted}"), "~not among the hosts"),
    ] {
        for tunnel in ["False", "True"] {
            assert_has(&session.run(&format!("fetch('{target}', {tunnel})")), json!({ "value": expected }));
        }
    }
    assert_eq!(heads.recv().unwrap(), format!("GET /x?y HTTP/1.1\nHost: localhost:{listed}\nConnection: close"));
    let direct = format!("socket.create_connection(('127.0.0.1', {listed}))");
    assert_has(&session.run(&direct), json!({ "error": { "name": "ConnectionRefusedError" } }));
    let offline = Caller::of(&server).open(json!({}));
    assert_has(
        &offline.run(&format!("{FETCH}\nfetch('localhost:{listed}', False)")),
        json!({ "error": { "name": "ConnectionRefusedError" } }),
    );
    assert!(hidden.try_recv().is_err() && unseen.try_recv().is_err());
}

/// A package index with one package, `greeter`, for pip and for npm.
fn index(path: &str, port: u16) -> (&'static str, Vec<u8>) {
    let wheel = "greeter-1.0-py3-none-any.whl";
    match path {
        "/simple/greeter/" => ("text/html", format!("<a href='/{wheel}'>{wheel}</a>").into()),
        "/greeter" => {
            let version = json!({ "name": "greeter", "version": "1.0.0", "dist": { "tarball": format!("http://localhost:{port}/greeter.tgz") } });
            let package =
                json!({ "name": "greeter", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } });
            ("application/json", package.to_string().into())
        }
        "/greeter.tgz" => {
            let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
            for (name, text) in
                [("package.json", r#"{"name":"greeter","version":"1.0.0"}"#), ("index.js", "exports.word = 'hi'")]
            {
                let mut header = tar::Header::new_gnu();
                header.set_size(text.len() as u64);
                header.set_mode(0o644);
                archive.append_data(&mut header, format!("package/{name}"), text.as_bytes()).unwrap();
            }
            ("application/gzip", archive.into_inner().unwrap().finish().unwrap())
        }
        _ => {
            let files: [(_, &[u8]); _] = [
                ("greeter.py", b"word = 'hi'"),
                ("greeter-1.0.dist-info/METADATA", b"Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n"),
                ("greeter-1.0.dist-info/WHEEL", b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
                ("greeter-1.0.dist-info/RECORD", b""),
            ];
            ("application/zip", zip(&files))
        }
    }
}

#[test]
#[ignore = "needs the environments: tollbox env create data"]
fn pip_and_npm_install_into_the_sessions_own_layer() {
    let (port, _heads) = listen(index);
    let server = Server::start(&[&format!("--session-host=localhost:{port},127.0.0.1:{port}")]);
    let url = format!("http://localhost:{port}");
    // The index is on loopback, for which the proxy is usually skipped.
    let env =
        json!({ "PIP_INDEX_URL": format!("{url}/simple"), "NPM_CONFIG_REGISTRY": url, "no_proxy": "", "NO_PROXY": "" });
    let [session, other] = [(); 2].map(|()| Caller::of(&server).open(json!({ "network": true, "env": env })));
    assert_has(
        &session.run("!pip install -q greeter pandas\nimport greeter; greeter.word"),
        json!({ "value": "'hi'" }),
    );
    assert_has(&session.exec("npm install --no-audit greeter"), json!({ "status": "ok" }));
    assert_has(
        &session.post("/run", json!({ "code": "require('greeter').word", "language": "js" })),
        json!({ "value": "'hi'" }),
    );
    assert_has(&other.run("import greeter"), json!({ "error": { "name": "ModuleNotFoundError" } }));
}
