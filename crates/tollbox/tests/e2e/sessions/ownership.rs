//! No caller can read, list or reach another's session, snapshot or port.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use super::client::{Caller, OwnStore, Session};
use crate::support::{assert_has, eventually, expect, shared, tollbox};

/// Answers with the request's own headers.
const ECHO: &str = "import http.server as h
class Echo(h.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers['content-length']))
        self.send_response(201); self.end_headers(); self.wfile.write(f'{self.path}\\n{self.headers}'.encode() + body)
h.HTTPServer(('127.0.0.1', 8000), Echo).serve_forever()";

fn serve_echo(session: &Session) -> String {
    session.send("PUT", "/files/echo.py", ECHO.as_bytes());
    session.post("/exec", json!({ "command": "python3 echo.py", "background": true }));
    let host = format!("8000-{}.localhost", session.id);
    eventually(|| session.caller.with("host", &host).bytes("POST", "/", b"x").status() == 201);
    host
}

fn assert_shut_out(stranger: &Caller, session: &Session, host: &str, snapshot: &str) {
    let routes = ["run", "exec", "extend", "pause", "resume", "snapshot"].map(|route| ("POST", format!("/{route}")));
    let others = [("GET", ""), ("DELETE", ""), ("GET", "/files"), ("PUT", "/files/x"), ("DELETE", "/files/echo.py")];
    let native = routes.into_iter().chain(others.map(|(method, rest)| (method, rest.into())));
    let e2b = ["connect", "timeout", "pause", "fork", "snapshots"]
        .map(|route| ("POST", format!("/sandboxes/{}/{route}", session.id)));
    let stored = [format!("/api/snapshots/{snapshot}"), format!("/templates/{snapshot}")].map(|path| ("DELETE", path));
    for (method, path) in native.map(|(method, rest)| (method, session.path(&rest))).chain(e2b).chain(stored) {
        let status = stranger.bytes(method, &path, if method == "POST" { b"{}" } else { b"" }).status().as_u16();
        assert!([401, 404].contains(&status), "{method} {path}: {status}");
    }
    for path in ["/api/sessions", "/api/snapshots", "/v2/sandboxes", "/snapshots"] {
        let listing = String::from_utf8(stranger.bytes("GET", path, b"").into_body()).unwrap();
        assert!(!listing.contains(&session.id) && !listing.contains(snapshot), "{listing}");
    }
    assert_ne!(stranger.try_open(json!({ "snapshot": snapshot }))["http"], 200);
    assert!(
        stranger.send("POST", "/sandboxes", json!({ "templateID": snapshot }).to_string().as_bytes())["sandboxID"]
            .is_null()
    );
    assert_eq!(stranger.with("host", host).bytes("POST", "/", b"x").status().as_u16() / 100, 4);
    assert_eq!(stranger.with("e2b-sandbox-id", &session.id).bytes("GET", "/files?path=echo.py", b"").status(), 502);
    assert_eq!(stranger.bytes("GET", "/files?path=echo.py&signature=v1_x", b"").status(), 401);
}

#[test]
fn a_session_is_its_keys_alone() {
    let store = OwnStore::new();
    let keys = |arguments: &[&str]| {
        let mut command = tollbox();
        command.arg("keys").args(arguments).arg("--data-dir").arg(store.0.path());
        expect(command, 0, "")
    };
    let new_key = || serde_json::from_str::<Value>(&keys(&["create", "--json"])).unwrap();
    let ([mine, other], server) = ([new_key(), new_key()], store.serve(&["--require-key"]));
    for server in [&server, shared()] {
        let (nobody, [mine, other]) = (Caller::of(server), [&mine, &other].map(|key| key["key"].as_str().unwrap()));
        let (session, own) = (nobody.with_key(mine).open(json!({})), nobody.with_key(other).open(json!({})));
        let (host, snapshot) = (serve_echo(&session), session.post("/snapshot", json!({}))["id"].clone());
        let others_token = own.send("GET", "", b"")["accessToken"].clone();
        for stranger in [nobody.clone(), own.caller.with("x-access-token", others_token.as_str().unwrap())] {
            assert_shut_out(&stranger, &session, &host, snapshot.as_str().unwrap());
        }
        assert_has(&session.caller.send("GET", "/api/sessions", b""), json!({ "sessions": [{ "id": session.id }] }));
        session.caller.send("DELETE", &format!("/api/snapshots/{}", snapshot.as_str().unwrap()), b"");
    }
    let session = Caller::of(&server).with_key(mine["key"].as_str().unwrap()).open(json!({}));
    let token = session.send("GET", "", b"")["accessToken"].clone();
    let holder =
        Caller::of(&server).with("x-access-token", token.as_str().unwrap()).with("e2b-sandbox-id", &session.id);
    assert_eq!(holder.bytes("GET", "/health", b"").status(), 204);
    keys(&["revoke", mine["id"].as_str().unwrap()]);
    assert_eq!(holder.bytes("GET", "/health", b"").status(), 401);
}

#[test]
fn a_port_is_served_on_its_own_origin_and_sees_no_credential() {
    let nobody = Caller::of(shared());
    let session = nobody.with_key("a-made-up-key").open(json!({}));
    let (host, token) = (serve_echo(&session), session.send("GET", "", b"")["accessToken"].clone());
    let (at_port, token) = (nobody.with("host", &host), token.as_str().unwrap());
    let entered = at_port.bytes("GET", &format!("//page/?a=1&tollbox_token={token}"), b"");
    assert_eq!(entered.headers()["location"], "/page/?a=1");
    let cookie = entered.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    for owner in [
        at_port.with("cookie", &format!("own=1; {cookie}")),
        at_port.with("x-access-token", token).with("cookie", "own=1"),
        at_port.with_key("a-made-up-key").with("cookie", "own=1"),
    ] {
        let seen =
            String::from_utf8(owner.bytes("POST", "/key/k/api/sessions/?api_key=k", b"body").into_body()).unwrap();
        assert!(
            seen.starts_with("/key/k/api/sessions/?api_key=k\n") && seen.contains("own=1") && seen.ends_with("body"),
            "{seen}"
        );
        assert!(!seen.contains(token) && !seen.contains("a-made-up-key"), "{seen}");
    }
    let on_our_origin = session.caller.with("x-access-token", token).with("e2b-sandbox-id", &session.id);
    assert_has(&on_our_origin.with("e2b-sandbox-port", "8000").send("POST", "/", b"x"), json!({ "http": 400 }));
    let from_its_page = session.caller.with("origin", &format!("http://{host}"));
    assert_has(&from_its_page.try_open(json!({})), json!({ "http": 403 }));
    let closed = session.caller.with("host", &host.replacen("8000", "8001", 1));
    assert_has(&closed.send("GET", "/", b""), json!({ "http": 502, "code": "port_closed" }));
}

#[test]
fn a_port_can_be_upgraded_as_for_a_websocket() {
    let session = Caller::of(shared()).open(json!({}));
    session.run(
        "import socket, threading
listener = socket.create_server(('127.0.0.1', 8000))
def serve():
    peer = listener.accept()[0]; peer.recv(9999)
    peer.sendall(b'HTTP/1.1 101 OK\\r\\nUpgrade: echo\\r\\nConnection: upgrade\\r\\n\\r\\n')
    peer.sendall(peer.recv(99).upper()); peer.close()
threading.Thread(target=serve).start()",
    );
    let head = format!(
        "GET / HTTP/1.1\r\nHost: 8000-{}.localhost\r\nUpgrade: echo\r\nConnection: upgrade\r\n\r\n",
        session.id
    );
    let connection = shared().raw(head);
    let mut lines = BufReader::new(&connection).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(" 101 ") && lines.any(|line| line.is_empty()));
    (&connection).write_all(b"ping\n").unwrap();
    assert_eq!(Vec::from_iter(lines), ["PING"]);
}
