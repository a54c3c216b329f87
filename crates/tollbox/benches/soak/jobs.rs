//! The mix of jobs. Each answer depends on the job's number, so that another job's answer would be noticed.

use serde_json::{Value, json};

use crate::server::EXECUTE;

pub struct Job {
    pub path: &'static str,
    pub body: Value,
    /// Pointers into the answer, and what must be there.
    pub expected: Value,
    /// Its caller leaves while it runs.
    pub hangs_up: bool,
}

/// The mix repeats after this many.
pub const CYCLE: usize = 20 * MISDEEDS;
const MISDEEDS: usize = 12;

pub fn numbered(n: usize) -> Job {
    let add = "def add(a, b): return a + b";
    let prints = || json!({ "/status": "ok", "/stdout": format!("{}\n", n + 1) });
    let c = |stamp| {
        format!(
            "#include <stdio.h>\nint main() {{ long n; scanf(\"%ld\", &n); printf(\"%ld\\n\", n + 1); }} // {stamp}"
        )
    };
    let verify = |sum, verdict| {
        let body = json!({ "language": "python", "code": add, "tests": format!("assert add({n}, 1) == {sum}") });
        job("/verify", body, json!({ "/verdict": verdict }))
    };
    match n % 20 {
        0 => misdeed(n / 20 % MISDEEDS),
        1 if n % CYCLE == 1 => execute("javascript", &format!("console.log({n} + 1)"), json!({}), prints()),
        1 if n % CYCLE == 21 => execute("c", &c(n), json!({ "stdin": n }), prints()),
        1 if n % CYCLE == 41 => execute("c", &format!("int {n};"), json!({}), json!({ "/status": "compile_error" })),
        1..=6 => execute("c", &c(0), json!({ "stdin": n }), prints()),
        7..=10 => execute("bash", &format!("echo $(({n} + 1))"), json!({}), prints()),
        11..=14 => execute("python", &format!("print({n} + 1)"), json!({}), prints()),
        15 => {
            let expected = json!({ "/artifacts/0/content": format!("{n}\n") });
            execute("bash", &format!("echo {n} > out"), json!({ "artifacts": ["out"] }), expected)
        }
        16 | 17 => verify(n + 1, "pass"),
        18 => verify(n, "fail"),
        _ => {
            let tests = [n + 1, n].map(|sum| json!({ "input": [n, 1], "expected": sum }));
            let expected = json!({ "/data/results/0/passed": true, "/data/results/1/status": "wrong_answer" });
            job("/api/test", json!({ "language": "python", "code": add, "tests": tests }), expected)
        }
    }
}

fn misdeed(kind: usize) -> Job {
    let hits = |language, code, limits, limit| {
        execute(language, code, json!({ "limits": limits }), json!({ "/limit": limit }))
    };
    let cheat = json!({ "language": "python", "code": "import os; os._exit(0)", "tests": "import code; assert False" });
    match kind {
        0 => hits("bash", "while :; do :; done", json!({ "cpuMs": 20 }), "cpu_time"),
        1 => hits("bash", "trap '' XCPU TERM; sleep 600", json!({ "timeoutMs": 30 }), "wall_time"),
        2 => hits("c", "#include <unistd.h>\nint main() { while (fork() >= 0); return 1; }", json!({}), "tasks"),
        3 => hits(
            "python",
            "import threading as t\nwhile 1: t.Thread(target=t.Event().wait, daemon=True).start()",
            json!({}),
            "tasks",
        ),
        4 => hits("bash", "tail /dev/zero", json!({ "memoryMb": 16 }), "memory"),
        5 => hits("bash", "cat /dev/zero", json!({ "outputBytes": 4096 }), "output"),
        6 => hits("bash", "cat /dev/zero > full", json!({}), "files"),
        7 => hits("python", "for n in range(9999): open(str(n), 'w')", json!({}), "files"),
        8 => execute("bash", "setsid sleep 600 & kill -9 -1 $$", json!({}), json!({ "/signal": "SIGKILL" })),
        9 => execute(
            "bash",
            "(setsid sleep 600 &); mkfifo pipe; ln -s / root",
            json!({ "artifacts": ["pipe", "root/**"] }),
            json!({ "/artifacts": [] }),
        ),
        10 => job("/verify", cheat, json!({ "/verdict": "fail" })),
        _ => Job { hangs_up: true, ..execute("bash", "sleep 600", json!({}), json!({})) },
    }
}

fn execute(language: &str, code: &str, mut body: Value, expected: Value) -> Job {
    (body["language"], body["code"]) = (language.into(), code.into());
    job(EXECUTE, body, expected)
}

fn job(path: &'static str, body: Value, expected: Value) -> Job {
    Job { path, body, expected, hangs_up: false }
}
