//! A batch's memory does not grow with its lines.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::TOLLBOX;
use crate::contenders::Bench;
use crate::measure::Target::AtMost;

/// As in an evaluation that draws 100 samples of each task.
const SAMPLES: usize = 100;

pub fn memory(bench: &Bench) {
    let lines = bench.options.batch_lines;
    let [(tenth, _), (whole, seconds)] = [lines / 10, lines].map(|lines| run(bench, lines));
    let (ratio, rate) = (whole / tenth, lines as f64 / seconds);
    println!(
        "| Peak memory of `tollbox batch` on {lines} lines ({rate:.0} jobs/s), against a tenth of them \
         | {whole:.1} MiB | {tenth:.1} MiB | **{ratio:.3}** | {} | |",
        AtMost(1.2).judge(ratio)
    );
}

/// Runs that many jobs in the local sandbox. Returns the command's own peak in MiB, and its time in seconds.
fn run(bench: &Bench, lines: usize) -> (f64, f64) {
    let directory = tempfile::tempdir().unwrap();
    let mut jobs = BufWriter::new(File::create(directory.path().join("jobs.jsonl")).unwrap());
    for line in 0..lines {
        let code = format!("print({line})");
        let job = json!({ "type": "execute", "taskId": line / SAMPLES, "language": "python", "code": code });
        writeln!(jobs, "{job}").unwrap();
    }
    jobs.flush().unwrap();

    let mut command = Command::new(TOLLBOX);
    command.args(["batch", "jobs.jsonl", "--json", "--data-dir"]).arg(&bench.options.data_dir).current_dir(&directory);
    let (started, mut peak_kib) = (Instant::now(), 0.0);
    let mut batch = command.stdout(Stdio::piped()).spawn().unwrap();
    while batch.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", batch.id())).unwrap_or_default();
        let mark = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = mark.unwrap_or(peak_kib);
        thread::sleep(Duration::from_millis(10));
    }
    let summary: Value = serde_json::from_slice(&batch.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(summary["passed"], lines);
    (peak_kib / 1024.0, started.elapsed().as_secs_f64())
}
