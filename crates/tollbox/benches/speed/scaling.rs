//! Ten times the work should cost at most ten times as much; a little more is allowed for noise.

use serde_json::{Value, json};

use crate::contenders::Bench;
use crate::measure::{self, Target::AtMost};

pub fn tenfold(bench: &Bench) {
    let row = |work: &str, size: usize, call: &(dyn Fn(usize) + Sync)| {
        let samples = measure::latency(5, &[&|_| call(size * 10), &|_| call(size)]);
        samples.report(&format!("{} {work}, against {size}", size * 10), "ms", AtMost(12.0));
    };
    let run = |code: &str, field: &str, value: Value| {
        let mut job = bench.python_job(code);
        job[field] = value;
        let answer = bench.post(if field == "tests" { "/api/test" } else { "/api/code/execute" }, job);
        assert!(answer["status"] == "ok" || answer["success"] == true, "{answer:.300}");
    };
    row("callers of five jobs each", 20, &|count| {
        measure::in_parallel(count, || (0..5).for_each(|_| run("print(1)", "stdin", json!(""))))
    });
    row("cases", 100, &|count| {
        run("def f(n): return n", "tests", (0..count).map(|n| json!({ "input": n, "expected": n })).collect())
    });
    row("files", 100, &|count| {
        run("", "files", (0..count).map(|n| json!({ "name": format!("d/{n}"), "content": "x" })).collect())
    });
    row("MiB of input", 2, &|mib| run("import sys; sys.stdin.buffer.read()", "stdin", "x".repeat(mib << 20).into()));
    row("MiB of output", 2, &|mib| {
        run(&format!("print('x' * ({mib} << 20))"), "limits", json!({ "outputBytes": 32 << 20 }))
    });
}
