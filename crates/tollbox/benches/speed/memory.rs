//! What a server holds while nobody calls.

use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use tollbox_languages::{Catalogue, Set, Wish};

use crate::contenders::{Bench, Server};
use crate::measure::Target::AtMost;

/// On a server of its own, since the other groups fill pools too.
pub fn idle(bench: &Bench) {
    let server = Server::free(&bench.options.data_dir);
    let report = |state: &str, seconds, target: f64| {
        thread::sleep(Duration::from_secs(seconds));
        let mib = proportional_kib(server.process.id()) as f64 / 1024.0;
        println!("| Proportional set size, {state} | {mib:.0} MiB | | | {} | |", AtMost(target).judge(mib));
    };
    report("idle after its start", 2, 150.0);
    let catalogue = Catalogue::load(&bench.options.data_dir.join("catalogue")).unwrap();
    for wish in Wish::of_set(&catalogue, Set::Core).unwrap() {
        let job = json!({ "language": wish.language.name, "code": wish.language.example, "stdin": "42" });
        assert_eq!(server.send("/api/code/execute", &[], &job).body()["status"], "ok", "install the core set");
    }
    report("idle after a call in each core language", 32, 400.0);
}

/// Of a process and all its descendants.
fn proportional_kib(pid: u32) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let own =
        rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse().ok()).unwrap_or(0);
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: Vec<_> = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    own + children
        .iter()
        .flat_map(|list| list.split_whitespace())
        .flat_map(str::parse)
        .map(proportional_kib)
        .sum::<u64>()
}
