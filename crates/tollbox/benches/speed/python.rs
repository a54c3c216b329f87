use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use crate::contenders::Bench;
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, CALLERS, Contender, Samples};

/// Measures `print(1)` in all three ways.
fn printing_one(bench: &Bench, measure: impl Fn(&[Contender]) -> Samples) -> Samples {
    let (code, bare) = (|number| format!("print(1)  # {number}"), bench.bare("python").unwrap());
    measure(&[
        &|number| assert_eq!(bench.post("/api/code/execute", bench.python_job(&code(number)))["stdout"], "1\n"),
        &|number| assert_eq!(bare.run("python3 main.py", &[("main.py", &code(number))]), "1\n"),
        &|number| assert_eq!(bare.bubblewrap(&["python3", "main.py"], &[("main.py", &code(number))]), "1\n"),
    ])
}

pub fn hello(bench: &Bench) {
    let samples = printing_one(bench, |contenders| measure::latency(200, contenders));
    samples.report("Python `print(1)`, median", "ms", AtMost(0.15));
    samples.report_percentile(99, "Python `print(1)`, 99th percentile", "ms", AtMost(0.5));
}

pub fn sustained(bench: &Bench) {
    let samples = printing_one(bench, |contenders| measure::throughput(bench.options.seconds, CALLERS, contenders));
    samples.report("Python `print(1)`, four callers", "/s", AtLeast(3.5));
}

/// Forks a Python that has some modules loaded. Each fork takes the namespaces in `sys.argv`, and runs `print(1)`.
const FORKS: &str =
    "import bisect, collections, ctypes, functools, gc, heapq, itertools, json, math, os, random, re, sys, typing
unshare, flags = ctypes.CDLL(None).unshare, int(sys.argv[2])
gc.freeze()
for _ in range(int(sys.argv[1])):
    if not os.fork():
        failed = unshare(flags)
        exec('print(1, flush=True)')
        os._exit(failed)
    assert os.wait()[1] == 0";

/// The whole machine's CPU time for each job, and for its parts alone.
pub fn cpu(bench: &Bench) {
    const JOBS: usize = 400;
    const NAMESPACES: i32 = 0x3e02_0000;
    const NETWORK: i32 = 0x4000_0000;
    let samples = printing_one(bench, |contenders| measure::cpu_time(JOBS, &contenders[..2]));
    samples.report("Python `print(1)`, CPU time for each job", "ms", AtMost(0.286));
    let bare = bench.bare("python").unwrap();
    for (part, flags) in [
        ("a fork of Python that runs it", 0),
        ("the same in six new namespaces", NAMESPACES),
        ("the same with a network namespace too", NAMESPACES | NETWORK),
    ] {
        let forks = |_| _ = bare.run(&format!("python3 main.py {JOBS} {flags} >/dev/null"), &[("main.py", FORKS)]);
        let each = measure::percentile(&measure::cpu_time(CALLERS, &[&forks]).0[0], 50) / JOBS as f64;
        println!("| Part: {part} | {each:.1} ms | | {:.3} | | |", each / measure::percentile(&samples.0[1], 50));
    }
}

pub fn dataset(bench: &Bench) {
    let Some(path) = &bench.options.dataset else { return eprintln!("no --dataset, so its row is left out") };
    let file = fs::File::open(path).unwrap();
    let lines: Box<dyn Read> = if path.extension().is_some_and(|end| end == "gz") {
        Box::new(flate2::read::GzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let problem = |row: Value| {
        let [prompt, solution, test, entry] =
            ["prompt", "canonical_solution", "test", "entry_point"].map(|key| row[key].as_str().unwrap());
        (format!("{prompt}{solution}"), format!("from code import *\n{test}\ncheck({entry})\n"))
    };
    let problems: Vec<_> =
        serde_json::Deserializer::from_reader(lines).into_iter().map(|row| problem(row.unwrap())).collect();
    let bare = bench.bare("python").unwrap();
    let files = |index: usize| {
        [("code.py", &*problems[index % problems.len()].0), ("tests.py", &*problems[index % problems.len()].1)]
    };
    let verify = |index| {
        let [(_, code), (_, tests)] = files(index);
        let mut job = bench.python_job(code);
        job["tests"] = tests.into();
        assert_eq!(bench.post("/verify", job)["verdict"], "pass");
    };
    let samples = measure::batch(
        problems.len(),
        CALLERS,
        &[&verify, &|index| _ = bare.run("python3 tests.py", &files(index)), &|index| {
            _ = bare.bubblewrap(&["python3", "tests.py"], &files(index))
        }],
    );
    samples.report(&format!("{} problems through `/verify`, four callers", problems.len()), "ms", AtMost(0.4));
}

pub fn cases(bench: &Bench) {
    let test = |number| {
        let job = bench.python_job(&format!("def add(a, b): return a + b  # {number}"));
        crate::cases::test(bench, job, 100, |n| json!({ "input": [n, 1], "expected": n + 1 }));
    };
    let bare = bench.bare("python").unwrap();
    let samples = measure::latency(25, &[&test, &|_| _ = bare.run("python3 main.py", &[("main.py", "")])]);
    samples.report("100 Python cases, against one bare start", "ms", AtMost(10.0));
}

pub fn programs(bench: &Bench) {
    let bare = bench.bare("python").unwrap();
    for (work, code, turns, target) in [
        ("Python importing numpy and pandas", "import numpy, pandas\nprint(numpy.ones(3).sum())", 10, 0.1),
        ("Python printing a million lines", "for n in range(1_000_000): print(n)", 5, 1.5),
        ("Python in a CPU-bound loop", "print(sum(n * n % 7 for n in range(5_000_000)))", 10, 1.05),
    ] {
        let job = |number| {
            let mut job = bench.python_job(&format!("{code}  # {number}"));
            job["limits"] = json!({ "outputBytes": 8 << 20 });
            bench.post("/api/code/execute", job)
        };
        if job(0)["status"] != "ok" {
            eprintln!("{work}: a library is not installed, so the row is left out");
            continue;
        }
        let expected = bare.run("python3 main.py", &[("main.py", code)]);
        let ours = |number| assert!(job(number)["stdout"] == *expected);
        let samples = measure::latency(turns, &[&ours, &|_| _ = bare.run("python3 main.py", &[("main.py", code)])]);
        samples.report(work, "ms", AtMost(target));
    }
}
