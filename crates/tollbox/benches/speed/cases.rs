//! What each further case of a job costs. A row's calls have the same source, so that none times a build.

use serde_json::{Value, json};

use crate::contenders::Bench;
use crate::measure::Target::AtMost;
use crate::measure::{self, PAUSE};

const CASES: usize = 100;
const ADD_IN_CPP: &str =
    "#include <iostream>\nint main() { int a, b; std::cin >> a >> b; std::cout << a + b << '\\n'; }";

/// Sends `job` with so many cases, all of which must pass.
pub fn test(bench: &Bench, mut job: Value, count: usize, case: fn(usize) -> Value) {
    job["tests"] = (0..count).map(case).collect();
    assert_eq!(bench.post("/api/test", job)["data"]["passed"], count);
}

pub fn compiled(bench: &Bench) {
    let Some(bare) = bench.bare("cpp") else { return };
    bare.run("g++ -O2 -o ../add main.cpp", &[("main.cpp", ADD_IN_CPP)]);
    let case = |n| json!({ "stdin": format!("{n} 1"), "expected": n + 1 });
    let ours = |_| test(bench, json!({ "language": "cpp", "code": ADD_IN_CPP }), CASES, case);
    let half = format!("for n in $(seq {}); do ../add <input; done", CASES / 2);
    let two_at_a_time = |_| measure::share_out(2, 2, &|_| _ = bare.run(&half, &[("input", "1 1")]));
    let samples = measure::latency(15, &[&ours, &two_at_a_time]);
    samples.report("100 cases of compiled C++, against the binary two at a time", "ms", AtMost(1.5));
}

pub fn shared_process(bench: &Bench) {
    for (language, title, code) in [
        ("python", "Python", "def add(a, b): return a + b"),
        ("javascript", "JavaScript", "function add(a, b) { return a + b; }"),
        ("java", "Java", "class Solution { int add(int a, int b) { return a + b; } }"),
        ("csharp", "C#", "class Solution { public int Add(int a, int b) => a + b; }"),
    ] {
        let job = json!({ "language": language, "code": code, "sharedProcess": true });
        let cases = |count| test(bench, job.clone(), count, |n| json!({ "args": [n, 1], "expected": n + 1 }));
        if bench.bare(language).is_some() {
            let samples = measure::paused(15, 5 * PAUSE, &[&|_| cases(CASES), &|_| cases(1)]);
            samples.report(&format!("100 {title} cases in a shared process, against one"), "ms", AtMost(1.5));
        }
    }
}
