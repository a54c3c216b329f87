//! Turns a sandbox's exit into an outcome, in words that a caller can act on.

use bytes::Bytes;
use metrics::{counter, histogram};
use tollbox_sandbox::{Disk, Ending, Exit, Limit, Limits};

use crate::answer::{LimitHit, Outcome, Raw, Status};
use crate::registry::Target;

/// How much of a binary stream is kept. As text it takes up to three times that.
const MAX_BINARY_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Build,
    Run,
}

pub fn outcome(exit: Exit, stage: Stage, limits: &Limits, disk: Disk, target: &Target) -> Outcome {
    let (mut exit_code, mut signal) = match exit.ending {
        Ending::Code(code) => (code, None),
        Ending::Signal(signal) => (128 + signal, Some(signal)),
    };
    let mut truncated = exit.stdout.is_truncated() || exit.stderr.is_truncated();
    let [(stdout, raw_stdout), (stderr, raw_stderr)] =
        [exit.stdout, exit.stderr].map(|output| decode(output.into_bytes(), &mut truncated));
    // A runtime that is told the limit gives up before the kernel would stop it.
    let heap_is_full = stage == Stage::Run
        && exit_code != 0
        && target.language.out_of_memory.as_ref().is_some_and(|pattern| pattern.is_match(&stderr));
    let (limit, status) = match exit.limit.or(heap_is_full.then_some(Limit::Memory)) {
        Some(Limit::WallTime) => (Some(LimitHit::WallTime), Status::Timeout),
        Some(Limit::CpuTime) => (Some(LimitHit::CpuTime), Status::Timeout),
        Some(Limit::Memory) => (Some(LimitHit::Memory), Status::MemoryLimit),
        Some(Limit::Output) => (Some(LimitHit::Output), Status::OutputLimit),
        Some(Limit::Tasks) => (Some(LimitHit::Tasks), Status::RuntimeError),
        Some(Limit::Files) => (Some(LimitHit::Files), Status::RuntimeError),
        None => (None, Status::RuntimeError),
    };
    // A program can cope with a refused thread or write. The other limits end it, however it took the warning.
    let status = if status == Status::RuntimeError && exit_code == 0 { Status::Ok } else { status };
    if !matches!(status, Status::Ok | Status::RuntimeError) {
        (exit_code, signal) = (128 + 9, Some(9));
    }
    let signal = signal.map(|n| signal_hook::low_level::signal_name(n).map_or(format!("SIG{n}"), String::from));
    let subject = if stage == Stage::Build { "The compiler" } else { "The program" };
    let message = (status != Status::Ok).then(|| match (limit, &signal) {
        (Some(limit), _) => format!("{subject} {}.", describe(limit, stage, limits, disk)),
        (None, Some(signal)) => format!("{subject} was ended by {signal}{}.", usual_cause(signal)),
        (None, None) => format!("{subject} exited with code {exit_code}; see stderr."),
    });
    let labels = [("language", target.language.name.clone()), ("stage", format!("{stage:?}").to_lowercase())];
    histogram!("tollbox_run_seconds", &labels).record(exit.wall_time);
    let name = serde_json::to_value(status).ok().and_then(|name| name.as_str().map(String::from));
    counter!("tollbox_runs_total", &[&labels[..], &[("status", name.unwrap_or_default())]].concat()).increment(1);
    Outcome {
        truncated,
        stdout,
        stderr,
        exit_code,
        language: target.language.name.clone(),
        version: target.version.to_string(),
        status,
        signal,
        limit,
        message,
        duration_ms: exit.wall_time.as_millis() as u64,
        cpu_ms: exit.cpu_time.as_millis() as u64,
        memory_kb: exit.peak_memory_bytes >> 10,
        compile: None,
        artifacts: Vec::new(),
        warnings: Vec::new(),
        raw: Raw { bytes: [raw_stdout, raw_stderr], turns: exit.turns },
    }
}

/// The size of `bytes` once each sequence that is not UTF-8 has become U+FFFD.
pub fn size_as_text(bytes: &[u8]) -> usize {
    bytes.utf8_chunks().map(|chunk| chunk.valid().len() + if chunk.invalid().is_empty() { 0 } else { 3 }).sum()
}

/// Returns a stream as text, and its bytes too if they are not UTF-8.
fn decode(bytes: Vec<u8>, truncated: &mut bool) -> (String, Option<Bytes>) {
    let mut bytes = match String::from_utf8(bytes) {
        Ok(text) => return (text, None),
        Err(error) => error.into_bytes(),
    };
    if bytes.len() > MAX_BINARY_BYTES && size_as_text(&bytes) > bytes.len() + MAX_BINARY_BYTES {
        bytes.drain(MAX_BINARY_BYTES / 2..bytes.len() - MAX_BINARY_BYTES / 2);
        bytes.shrink_to_fit();
        *truncated = true;
    }
    (String::from_utf8_lossy(&bytes).into(), (bytes.len() <= MAX_BINARY_BYTES).then(|| bytes.into()))
}

fn describe(limit: LimitHit, stage: Stage, limits: &Limits, disk: Disk) -> String {
    let (wall_field, cpu_field) =
        if stage == Stage::Build { ("compileTimeoutMs", "compileTimeoutMs") } else { ("timeoutMs", "cpuMs") };
    let (wall, cpu) = (limits.wall_time.as_millis(), limits.cpu_time.as_millis());
    match limit {
        LimitHit::WallTime => format!("was stopped at the time limit of {wall} ms; limits.{wall_field} raises it"),
        LimitHit::CpuTime => format!("was stopped at the CPU time limit of {cpu} ms; limits.{cpu_field} raises it"),
        LimitHit::Memory => {
            format!("ran out of memory at the limit of {} MiB; limits.memoryMb raises it", limits.memory_bytes >> 20)
        }
        LimitHit::Output => {
            format!("was stopped after printing {} MiB, the output limit; print less", limits.output_written >> 20)
        }
        LimitHit::Tasks => {
            format!("failed after reaching the limit of {} processes and threads; start fewer at once", limits.tasks)
        }
        LimitHit::Files => {
            format!(
                "failed after reaching the limit of {} MiB or {} files written; write less",
                disk.bytes >> 20,
                disk.files
            )
        }
    }
}

fn usual_cause(signal: &str) -> &'static str {
    match signal {
        "SIGSEGV" | "SIGBUS" => ": it used memory that is not its own, or overflowed its stack",
        "SIGABRT" => ": it aborted, as after a failed assertion or an uncaught exception",
        "SIGFPE" => ": an integer was divided by zero",
        "SIGSYS" => ": it made a 32-bit system call, and only 64-bit ones are allowed",
        _ => "",
    }
}
