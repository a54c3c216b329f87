//! Who may call, how much, and how slowly.

use std::io::Write;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Server, assert_has, data_dir, eventually, execute_request, read_until_closed, shared, tollbox, with,
};

fn hello() -> Value {
    json!({ "language": "bash", "code": "echo hello" })
}

fn call(server: &Server, headers: &str) -> String {
    read_until_closed(server.raw(execute_request(headers, &hello())))
}

#[track_caller]
fn assert_status(answer: &str, status: u16) {
    assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer:.500}");
}

#[test]
fn a_web_page_cannot_call_a_free_server() {
    for headers in [
        "Origin: https://page.example\r\n",
        "Origin: null\r\n",
        "Host: localhost:8402\r\nOrigin: http://localhost:3000\r\n",
        "Host: page.example:8402\r\nOrigin: http://page.example:8402\r\n",
        "Host: localhost.page.example\r\n",
        "Host: 127.0.0.1.page.example\r\n",
        "Host: 192.0.2.1\r\n",
    ] {
        let answer = call(shared(), headers);
        assert_status(&answer, 403);
        assert!(answer.contains(r#""code":"forbidden""#) && !answer.contains("hello"));
    }
    for headers in
        ["", "Host: LOCALHOST.:1\r\n", "Host: [::1]:8402\r\n", "Host: 127.0.0.1:9\r\nOrigin: http://127.0.0.1:9\r\n"]
    {
        assert_status(&call(shared(), headers), 200);
    }
}

#[test]
fn nor_can_it_open_a_websocket_or_reach_mcp() {
    let upgrade = "Connection: Upgrade, close\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    for (line, rest) in [("GET /api/v2/connect", upgrade), ("POST /mcp", "Connection: close")] {
        for foreign in ["Host: localhost\r\nOrigin: https://page.example", "Host: page.example"] {
            assert_status(
                &read_until_closed(shared().raw(format!("{line} HTTP/1.1\r\n{foreign}\r\n{rest}\r\n\r\n"))),
                403,
            );
        }
    }
}

#[test]
fn the_operator_can_allow_a_page_and_a_name() {
    let server = Server::start(&[
        "--allow-origin=HTTPS://Page.example:443/, http://localhost:3000",
        "--allow-host=https://Code.example:8443",
        "--public-url=https://public.example",
    ]);
    assert!(
        call(&server, "Origin: https://page.example\r\n").contains("access-control-allow-origin: https://page.example")
    );
    let preflight = "OPTIONS /verify HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost:3000\r\nConnection: close\r\n\
        Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: authorization\r\n\r\n";
    assert!(read_until_closed(server.raw(preflight)).contains("access-control-allow-headers: authorization"));
    for (headers, status) in [
        ("Host: code.example\r\n", 200),
        ("Host: public.example\r\n", 200),
        ("Origin: https://public.example\r\n", 200),
        ("Origin: http://page.example\r\n", 403),
        ("Host: other.example\r\n", 403),
    ] {
        assert_status(&call(&server, headers), status);
    }
}

#[test]
fn each_caller_has_its_rate_and_only_a_trusted_proxy_names_callers() {
    let direct = Server::start(&["--caller-rate=1"]);
    assert_status(&call(&direct, "X-Forwarded-For: 192.0.2.1\r\n"), 200);
    let refused = call(&direct, "X-Forwarded-For: 192.0.2.2\r\n");
    assert_status(&refused, 429);
    assert!(refused.contains("retry-after: ") && refused.contains("rate_limited"));
    assert_eq!(direct.send("GET", "/health", b"").status(), 200);

    let proxied = Server::start(&["--caller-rate=1", "--trusted-proxy=127.0.0.1,10.0.0.0/8"]);
    for (hops, status) in [
        ("192.0.2.1", 200),
        ("192.0.2.2, 10.1.1.1", 200),
        ("192.0.2.3, 192.0.2.1", 429),
        ("2001:db8::1", 200),
        ("2001:db8::2", 429),
    ] {
        assert_status(&call(&proxied, &format!("X-Forwarded-For: {hops}\r\n")), status);
    }
}

#[test]
fn a_keys_rate_is_its_own_and_its_revocation_takes_effect_at_once() {
    shared();
    let data = tempfile::tempdir().unwrap();
    let command = |words: &[&str]| {
        let mut command = tollbox();
        command.args(words).arg("--data-dir").arg(data.path());
        command
    };
    std::os::unix::fs::symlink(data_dir().join("cache"), data.path().join("cache")).unwrap();
    let create =
        || serde_json::from_slice::<Value>(&command(&["keys", "create", "--json"]).output().unwrap().stdout).unwrap();
    let (one, other) = (create(), create());
    let server = Server::of(command(&["serve", "--require-key", "--caller-rate=2"]));
    let with_key = |key: &Value| call(&server, &format!("Authorization: Bearer {}\r\n", key["key"].as_str().unwrap()));
    for (key, status) in [(&one, 200), (&one, 200), (&one, 429), (&other, 200)] {
        assert_status(&with_key(key), status);
    }
    assert!(command(&["keys", "revoke", other["id"].as_str().unwrap()]).output().unwrap().status.success());
    assert_status(&with_key(&other), 401);
}

#[test]
fn requests_share_a_bound_on_memory() {
    let server = Server::start(&["--request-memory-mb=8"]);
    let heavy = with(hello(), json!({ "stdin": "x".repeat(1 << 20) }));
    let whole = execute_request("", &heavy);
    let holder = server.raw(&whole[..whole.len() - 1]);
    let mut waiting = vec![holder];
    // If the probe gets in first, it is the holder that is refused, and another is needed.
    eventually(|| {
        waiting.push(server.raw(&whole[..whole.len() - 1]));
        server.post("/api/code/execute", &heavy)["code"] == "overloaded"
    });
    assert_status(&call(&server, ""), 200);
    drop(waiting);
    eventually(|| server.post("/api/code/execute", &heavy)["http"] == 200);
    let many_values = with(hello(), json!({ "ignored": vec![0; 100_000] }));
    assert_has(&server.post("/api/code/execute", &many_values), json!({ "http": 413, "error": "~request-memory-mb" }));
}

#[test]
fn jobs_wait_for_memory_and_then_pass() {
    let server = Server::start(&["--job-memory-mb=600", "--slots=2"]);
    let code = "date +%s%N; sleep 0.3; date +%s%N";
    let times = |answer: Value| -> Vec<u64> {
        answer["stdout"].as_str().unwrap().lines().map(|line| line.parse().unwrap()).collect()
    };
    let mut spans = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| times(server.execute("bash", code)))).map(|job| job.join().unwrap())
    });
    spans.sort();
    assert!(spans[0][1] < spans[1][0], "they ran together: {spans:?}");
    let greedy = with(hello(), json!({ "limits": { "memoryMb": 601 } }));
    assert_has(&server.post("/api/code/execute", &greedy), json!({ "http": 400, "error": "~1 to 600" }));
}

#[test]
fn slow_senders_and_readers_are_cut_off_and_slow_jobs_are_not() {
    let server = Server::start(&["--client-timeout-ms=1000"]);
    assert_eq!(read_until_closed(server.raw("POST /verify HTTP/1.1\r\nHost: loc")), "");

    let mut dripping = server.raw("POST /verify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n");
    let listening = dripping.try_clone().unwrap();
    thread::spawn(move || {
        while dripping.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(100))
        }
    });
    assert!(read_until_closed(listening).contains("too slowly"));

    let unread = server.raw(execute_request("", &large_answer()));
    unread.peek(&mut [0]).unwrap();
    assert_has(&server.execute("bash", "sleep 3"), json!({ "status": "ok" }));
    assert!(read_until_closed(unread).len() < 40 << 20);
}

fn large_answer() -> Value {
    json!({ "language": "python", "code": "print('x' * (40 << 20))", "limits": { "outputBytes": 64 << 20 } })
}

#[test]
fn an_unread_answer_holds_up_no_job() {
    let server = Server::start(&["--job-memory-mb=600"]);
    let unread = server.raw(execute_request("", &large_answer()));
    unread.peek(&mut [0]).unwrap();
    let all_memory = with(hello(), json!({ "limits": { "memoryMb": 600 } }));
    assert_has(&server.post("/api/code/execute", &all_memory), json!({ "status": "ok" }));
    assert!(read_until_closed(unread).len() > 40 << 20, "the job ran only once the reader was cut off");
}

#[test]
fn connections_past_the_bound_get_a_clean_refusal() {
    let server = Server::start(&["--max-connections=4"]);
    let idle = [server.raw(""), server.raw("")];
    eventually(|| call(&server, "").starts_with("HTTP/1.1 503 "));
    drop(idle);
    eventually(|| call(&server, "").starts_with("HTTP/1.1 200 "));
}
