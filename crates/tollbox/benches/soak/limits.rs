//! Input just past each stated limit, sent to a server that has little memory.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::cap::Cap;
use crate::common::TOLLBOX;
use crate::server::{CAP_MB, EXECUTE, Reply, Server};
use crate::soak::Soak;

pub async fn run(soak: &Soak) {
    let cap = Cap::new(CAP_MB);
    let server = Server::of(cap.command(TOLLBOX), soak, &[]);
    let caller = server.caller(1);
    let (mut slowest, mut count, mut missed) = (Duration::ZERO, 0, Vec::new());
    let header = |name, size| caller.request(EXECUTE, job(json!({})).to_string()).header(name, "x".repeat(size));
    let requests = bodies().into_iter().map(|(limit, path, body)| (limit, caller.request(path, body.to_string())));
    for (limit, request) in requests.chain([("headers", header("x-large", 512 << 10))]) {
        let reply = Reply::to(request).await;
        (slowest, count) = (slowest.max(reply.time), count + 1);
        // A server that refuses headers closes the connection with them unread, which may reset it.
        if ![400, 413, 431].contains(&reply.status) && (limit, reply.status) != ("headers", 0) {
            missed.push(format!("{limit} gave {}", reply.status));
        }
    }
    let what = format!("Input just past each of {count} limits, with the server capped at {CAP_MB} MiB");
    soak.fact(&what, if missed.is_empty() { "all refused".into() } else { missed.join(", ") }, missed.is_empty());
    soak.figure("The slowest refusal, within a second", format!("{} ms", slowest.as_millis()), slowest.as_secs() < 1);

    let largest = job(json!({ "stdin": "x".repeat(31 << 20) })).to_string();
    let (body, callers): (&'static str, _) = (largest.leak(), (1..=64).map(|number| server.caller(number)));
    let replies = join_all(callers.map(|caller| Reply::to(caller.request(EXECUTE, body)))).await;
    let [ran, refused] = [200, 503].map(|status| replies.iter().filter(|reply| reply.status == status).count());
    let holds = ran > 0 && ran + refused == replies.len() && caller.health().await.status == 200;
    soak.fact("64 requests of 31 MiB at once, to the same", format!("{ran} ran, and {refused} were refused"), holds);
}

fn job(mut fields: Value) -> Value {
    for (name, usual) in [("language", "python"), ("code", "def f(n): return n")] {
        fields.as_object_mut().unwrap().entry(name).or_insert(usual.into());
    }
    fields
}

fn bodies() -> Vec<(&'static str, &'static str, Value)> {
    let execute = |limit, fields| (limit, EXECUTE, job(fields));
    let test = |limit, fields| (limit, "/api/test", job(fields));
    let file = |name: String| json!({ "name": name, "content": "" });
    let case = |input| json!({ "input": input, "expected": 1 });
    let limit = |name: &'static str, ceiling: u64| execute(name, json!({ "limits": { name: ceiling + 1 } }));
    vec![
        execute("the request's size", json!({ "stdin": "x".repeat(32 << 20) })),
        execute("its memory", json!({ "ignored": vec![0; 1_050_000] })),
        execute("files", json!({ "files": Value::from_iter((0..1001).map(|n| file(n.to_string()))) })),
        execute("a name", json!({ "files": [file("x".repeat(256))] })),
        execute("a path's depth", json!({ "files": [file(["x"; 33].join("/"))] })),
        execute("an argument", json!({ "args": ["x".repeat(128 << 10)] })),
        execute("all arguments", json!({ "args": vec!["x".repeat(1 << 16); 16] })),
        execute("a variable", json!({ "env": { "X": "x".repeat(128 << 10) } })),
        execute("artifact patterns", json!({ "artifacts": vec!["*"; 101] })),
        execute("a pattern", json!({ "artifacts": ["*".repeat(1025)] })),
        limit("timeoutMs", 60_000),
        limit("cpuMs", 60_000),
        limit("compileTimeoutMs", 60_000),
        limit("memoryMb", CAP_MB / 8 * 5),
        limit("outputBytes", 64 << 20),
        test("cases", json!({ "tests": vec![case(json!(1)); 1001] })),
        test("nesting", json!({ "tests": [case((0..128).fold(json!(1), |inner, _| json!([inner])))] })),
        test("code to search", json!({ "code": "#".repeat((4 << 20) + 1), "tests": [case(json!(1))] })),
        ("batch jobs", "/api/batch", json!({ "jobs": vec![job(json!({ "type": "execute" })); 1001] })),
    ]
}
