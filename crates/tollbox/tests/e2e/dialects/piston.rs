use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::stream::MaybeTlsStream;
use tungstenite::{Message, WebSocket};

use super::{DataDir, balance, get};
use crate::support::{Server, assert_has, eventually, has, shared, with};

fn body(language: &str, code: &str) -> Value {
    json!({ "language": language, "version": "*", "files": [{ "content": code }] })
}

fn execute(language: &str, code: &str, more: Value) -> Value {
    shared().post("/api/v2/execute", &with(body(language, code), more))
}

#[test]
fn runtimes_have_pistons_names_and_each_alias_runs_its_language() {
    for prefix in ["/api/v2", "/api/v2/piston"] {
        let runtimes = shared().send("GET", &format!("{prefix}/runtimes"), b"").into_body();
        let find = |name| runtimes.as_array().unwrap().iter().find(|runtime| runtime["language"] == name);
        assert!(find("c++").unwrap()["aliases"].as_array().unwrap().contains(&json!("cpp")) && find("cpp").is_none());
        let python = find("python").unwrap();
        for alias in python["aliases"].as_array().unwrap() {
            let request = with(body(alias.as_str().unwrap(), ""), json!({ "version": python["version"] }));
            let answer = shared().post(&format!("{prefix}/execute/"), &request);
            assert_has(&answer, json!({ "language": "python", "version": python["version"] }));
        }
    }
    let packages = shared().send("GET", "/api/v2/packages", b"").into_body();
    let python = json!({ "language": "python", "language_version": "~3.", "installed": true });
    assert!(packages.as_array().unwrap().iter().any(|package| has(package, &python)));
    assert_has(&shared().post("/api/v2/packages", &json!({})), json!({ "http": 403 }));
    assert_has(&get(shared(), "/api/v2/other"), json!({ "http": 404, "message": "Not Found" }));
}

#[test]
fn a_c_file_with_no_extension_is_compiled() {
    let main = json!({ "name": "main", "content": "int f(); int main() { return f(); }" });
    let files =
        json!([main, { "name": "f", "content": "int f() { return 9; }" }, { "name": "input", "content": "1 2" }]);
    assert_has(&execute("c", "", json!({ "files": files })), json!({ "run": { "code": 9 } }));
}

#[test]
fn a_run_has_pistons_shape_and_its_stdin_ends_with_a_newline() {
    let code =
        "import os, sys, time\nos.write(2, b'first '); time.sleep(0.3); print(sys.stdin.read().encode(), sys.argv[1:])";
    let more = json!({ "version": "3.5.10", "stdin": "a", "args": ["x y"], "run_memory_limit": -1, "run_timeout": 0 });
    let answer = execute("py", code, more);
    let run =
        json!({ "stderr": "first ", "output": "first b'a\\n' ['x y']\n", "code": 0, "signal": null, "status": null });
    assert_has(&answer, json!({ "language": "python", "compile": null, "run": run }));
    assert!(answer["version"] != "3.5.10" && answer["run"]["memory"].as_u64().unwrap() > 100_000);
    assert_eq!(execute("python", "print(repr(open(0).read()))", json!({}))["run"]["stdout"], "'\\n'\n");
}

#[test]
fn the_first_text_file_is_the_program_and_needs_no_extension() {
    let files = json!([
        { "name": "data/a", "content": "aGk=", "encoding": "base64" },
        { "name": "prog", "content": "#include <stdio.h>\nint f(void);\nint main() { printf(\"%c%d\", getc(fopen(\"data/a\", \"r\")), f()); }" },
        { "name": null, "content": "int f(void) { return 7; }" },
        { "name": "", "content": "00ff", "encoding": "hex" },
    ]);
    let answer = execute("gcc", "", json!({ "files": files }));
    assert_has(&answer, json!({ "compile": { "code": 0, "status": null }, "run": { "stdout": "h7" } }));

    let failed = execute("c", "int main( {", json!({}));
    assert_has(&failed["compile"], json!({ "code": 1, "status": "RE", "stderr": "~error" }));
    assert_eq!(failed["run"], failed["compile"]);
}

#[test]
fn each_ending_has_its_status() {
    for (code, more, run) in [
        ("exit(3)", json!({}), json!({ "status": "RE", "code": 3, "message": "Exited with error status 3" })),
        (
            "import os; os.kill(os.getpid(), 11)",
            json!({}),
            json!({ "status": "SG", "code": null, "signal": "SIGSEGV" }),
        ),
        (
            "while True: pass",
            json!({ "run_timeout": 200 }),
            json!({ "status": "TO", "code": null, "signal": "SIGKILL" }),
        ),
        (
            "while True: pass",
            json!({ "run_cpu_time": 200 }),
            json!({ "status": "TO", "message": "Time limit exceeded" }),
        ),
        ("b'x' * 99_000_000", json!({ "run_memory_limit": 32 << 20 }), json!({ "status": "SG", "signal": "SIGKILL" })),
        ("import sys; sys.stderr.write('x' * 1_100_000)", json!({}), json!({ "status": "EL" })),
    ] {
        assert_has(&execute("python", code, more), json!({ "http": 200, "run": run }));
    }
}

#[test]
fn faults_have_pistons_words_and_order() {
    for (more, message) in [
        (json!({ "language": 5, "version": null }), "language is required as a string"),
        (json!({ "version": null, "files": null }), "version is required as a string"),
        (json!({ "files": {} }), "files is required as an array"),
        (json!({ "language": "x", "files": [{ "content": "" }, 5] }), "files[1].content is required as a string"),
        (json!({ "language": "python2", "files": [] }), "python2-* runtime is unknown"),
        (json!({ "files": [], "run_timeout": "x" }), "files must include at least one utf8 encoded file"),
        (json!({ "run_timeout": "x" }), "If specified, run_timeout must be a number"),
        (json!({ "run_timeout": 60_001 }), "run_timeout cannot exceed the configured limit of 60000"),
        (json!({ "compile_timeout": -5 }), "compile_timeout must be non-negative"),
        (json!({ "files": [{ "name": "../a.py", "content": "" }] }), "~files stay within the work folder"),
    ] {
        assert_has(&execute("python", "", more), json!({ "http": 400, "message": message }));
    }
}

struct Socket(WebSocket<MaybeTlsStream<TcpStream>>);

impl Socket {
    fn open(server: &Server, query: &str, first: &[Value]) -> Self {
        let url = format!("{}/api/v2/connect{query}", server.url.replace("http", "ws"));
        let mut socket = Self(tungstenite::connect(url).unwrap().0);
        first.iter().for_each(|message| socket.send(message.clone()));
        socket
    }

    fn send(&mut self, message: Value) {
        self.0.send(message.to_string().into()).unwrap();
    }

    /// A message, or the code that it closes with.
    fn receive(&mut self) -> Value {
        match self.0.read().unwrap() {
            Message::Close(frame) => u16::from(frame.unwrap().code).into(),
            message => serde_json::from_slice(&message.into_data()).unwrap(),
        }
    }

    #[track_caller]
    fn expect(&mut self, messages: Value) {
        for message in messages.as_array().unwrap() {
            assert_has(&self.receive(), message.clone());
        }
    }

    fn rest(mut self) -> Vec<Value> {
        let mut messages = vec![self.receive()];
        while !messages.last().unwrap().is_number() {
            messages.push(self.receive());
        }
        messages
    }
}

fn init(language: &str, code: &str) -> Value {
    with(body(language, code), json!({ "type": "init", "stdin": "dropped", "run_timeout": 60_000 }))
}

fn stdin_message(text: &str) -> Value {
    json!({ "type": "data", "stream": "stdin", "data": text })
}

#[test]
fn a_socket_carries_live_input_and_signals() {
    let code = "#include <stdio.h>\n#include <unistd.h>\nint main() { int n; while (scanf(\"%d\", &n) == 1) { printf(\"%d\", n * n); fflush(stdout); } }";
    let mut socket = Socket::open(shared(), "", &[init("c", code), stdin_message("3\n")]);
    socket.expect(json!([
        { "type": "runtime", "language": "c", "version": "~." },
        { "type": "stage", "stage": "compile" },
        { "type": "exit", "stage": "compile", "code": 0 },
        { "type": "stage", "stage": "run" },
        { "type": "data", "stream": "stdout", "data": "9" },
    ]));
    socket.send(stdin_message("4\n"));
    socket.expect(json!([{ "data": "16" }]));
    socket.send(json!({ "type": "signal", "signal": "SIGTERM" }));
    socket.expect(json!([{ "type": "exit", "stage": "run", "code": null, "signal": "SIGTERM" }, 4999]));

    let failed = json!([{ "type": "runtime" }, {}, { "data": "~error" }, { "stage": "compile", "code": 1 }, 4999]);
    Socket::open(shared(), "", &[init("c", "int main( {")]).expect(failed);
}

#[test]
fn a_sockets_messages_count_against_the_memory_for_requests() {
    let server = Server::start(&["--request-memory-mb=1"]);
    let messages = Socket::open(&server, "", &[init("bash", "sleep 9"), stdin_message(&"x".repeat(2 << 20))]).rest();
    assert_has(&messages[messages.len() - 2], json!({ "type": "error", "message": "~memory" }));
}

#[test]
fn a_socket_closes_with_pistons_codes() {
    let waits = init("python", "input()");
    for (messages, code) in [
        (vec![waits.clone(), waits.clone()], 4000),
        (vec![], 4001),
        (vec![init("pyton", "")], 4002),
        (vec![json!("text")], 4002),
        (vec![stdin_message("a")], 4003),
        (vec![waits.clone(), json!({ "type": "data", "stream": "stdout", "data": "" })], 4004),
        (vec![waits.clone(), json!({ "type": "signal", "signal": "SIGNONE" })], 4005),
    ] {
        assert_eq!(Socket::open(shared(), "", &messages).rest().pop().unwrap(), code);
    }
}

#[test]
fn a_socket_needs_a_key_and_a_caller_who_leaves_frees_the_slot_and_can_start_again() {
    let data_dir = DataDir::new();
    let key = data_dir.key(&["--balance", "0.20"]);
    let server = data_dir.serve(&["--require-key", "--slots", "1", "--max-timeout-ms", "600000"]);
    assert_has(&get(&server, "/api/v2/connect"), json!({ "http": 401 }));
    let init = with(
        init("python", "import os, time\nos.write(1, input().encode()); time.sleep(600)"),
        json!({ "run_timeout": 600_000 }),
    );
    for word in ["first", "second"] {
        let mut socket =
            Socket::open(&server, &format!("?api_key={key}"), &[init.clone(), stdin_message(&format!("{word}\n"))]);
        socket.expect(json!([{ "type": "runtime" }, { "stage": "run" }, { "data": word }]));
    }
    eventually(|| balance(&server, &key) == "0.00");
    Socket::open(&server, &format!("?api_key={key}"), &[init]).expect(json!([{ "message": "~holds $0.00" }, 4002]));
}
