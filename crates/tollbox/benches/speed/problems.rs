//! Judging against a stored problem, and talking with an interactor.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::contenders::Bench;
use crate::measure::Target::AtMost;
use crate::measure::{self, Samples};

const CASES: usize = 20;
/// Of eight bytes each, so that the cases take 200 MiB.
const NUMBERS: usize = (200 << 20) / CASES / 8;
const ROUND_TRIPS: usize = 50_000;
const SUM: &str = "#include <iostream>
int main() { std::ios::sync_with_stdio(false); long n, sum = 0; while (std::cin >> n) sum += n; std::cout << sum << '\\n'; }";
const ASKER: &str = r#"#include <stdio.h>
int main(int count, char **arguments) {
  int trips, said;
  fscanf(fopen(arguments[1], "r"), "%d", &trips);
  for (int n = 0; n < trips; n++) if (printf("%d\n", n), fflush(stdout), scanf("%d", &said) != 1 || said != n) return 1;
}"#;
const ECHO: &str = r#"#include <stdio.h>
int main() { for (int n; scanf("%d", &n) == 1; fflush(stdout)) printf("%d\n", n); }"#;

pub fn stored(bench: &Bench) {
    let Some(bare) = bench.bare("cpp") else { return };
    bare.run("g++ -O2 -o ../sum main.cpp", &[("main.cpp", SUM)]);
    let case = |index: usize| {
        let numbers = (0..NUMBERS).map(|n| 1_000_000 + (n * 7919 + index) % 9_000_000);
        let input = String::from_iter(numbers.clone().map(|n| format!("{n}\n")));
        bare.run(&format!("mv input ../{index}.in"), &[("input", &input)]);
        json!({ "stdin": input, "expected": numbers.sum::<usize>() })
    };
    let (problem, mut id) = (json!({ "tests": Vec::from_iter((0..CASES).map(case)) }), String::new());
    let upload = growth_mib(bench, || id = bench.post("/api/problems", problem)["data"]["id"].as_str().unwrap().into());

    let submission = json!({ "language": "cpp", "code": SUM, "problem": id });
    let ours = |_| assert_eq!(bench.post("/api/test", submission.clone())["data"]["passed"], CASES);
    let judging = growth_mib(bench, || (0..3).for_each(ours));
    let half =
        |first| _ = bare.run(&format!("for n in $(seq {first} 2 {}); do ../sum <../$n.in; done", CASES - 1), &[]);
    let samples = measure::latency(15, &[&ours, &|_| measure::share_out(2, 2, &half)]);
    samples.report("A stored problem of 200 MiB in 20 cases, against the binary two at a time", "ms", AtMost(1.2));
    for (work, mib) in [("uploading", upload), ("judging against", judging)] {
        println!("| The server's growth in {work} it | {mib:.1} MiB | | | {} | |", AtMost(50.0).judge(mib));
    }
    bench.server.delete(&format!("/api/problems/{id}"));
}

pub fn interactive(bench: &Bench) {
    let Some(bare) = bench.bare("c") else { return };
    let trips = ROUND_TRIPS.to_string();
    bare.run("gcc -w -O2 -o ../asker asker.c && gcc -O2 -o ../echo echo.c", &[("asker.c", ASKER), ("echo.c", ECHO)]);
    let interactor = json!({ "language": "c", "code": ASKER, "protocol": "testlib" });
    let job = json!({ "language": "c", "code": ECHO, "interactor": interactor, "tests": [{ "stdin": trips }] });
    let ours = |_| assert_eq!(bench.post("/api/test", job.clone())["data"]["passed"], 1);
    let piped = |_| _ = bare.run("mkfifo back; ../echo <back | ../asker trips >back", &[("trips", &trips)]);
    let each = |times: Vec<f64>| Vec::from_iter(times.iter().map(|ms| 1e3 * ms / ROUND_TRIPS as f64));
    let samples = Samples(measure::latency(25, &[&ours, &piped]).0.into_iter().map(each).collect());
    samples.report("A round trip with an interactor, against bare pipes", "µs", AtMost(1.5));
}

/// The peak of the server's own memory, with the inputs that the kernel holds for it, over what it was.
fn growth_mib(bench: &Bench, work: impl FnOnce()) -> f64 {
    let mib = |file: &str, field| {
        let text = fs::read_to_string(file).unwrap();
        let kib =
            text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<f64>().ok());
        kib.unwrap() / 1024.0
    };
    let status = format!("/proc/{}/status", bench.server.serving.pid());
    let used = || mib(&status, "RssAnon:") + mib("/proc/meminfo", "Shmem:");
    let (before, is_done) = (used(), AtomicBool::new(false));
    thread::scope(|scope| {
        let samples = std::iter::from_fn(|| (!is_done.load(Ordering::Relaxed)).then(used));
        let peak =
            scope.spawn(move || samples.inspect(|_| thread::sleep(Duration::from_millis(5))).fold(before, f64::max));
        work();
        is_done.store(true, Ordering::Relaxed);
        peak.join().unwrap() - before
    })
}
