//! Each limit has its own status and message.

use serde_json::{Value, json};

use crate::support::{assert_has, shared};

fn run(language: &str, code: &str, limits: Value) -> Value {
    shared().post("/api/code/execute", &json!({ "language": language, "code": code, "limits": limits }))
}

#[test]
fn each_limit_is_named_with_its_value() {
    let threads =
        "import threading, time\nwhile True: threading.Thread(target=time.sleep, args=[60], daemon=True).start()";
    for (code, limits, status, limit, message) in [
        (
            "import time; time.sleep(60)",
            json!({ "timeoutMs": 300 }),
            "timeout",
            "wall_time",
            "300 ms; limits.timeoutMs",
        ),
        ("while True: pass", json!({ "cpuMs": 200 }), "timeout", "cpu_time", "200 ms; limits.cpuMs"),
        ("b'a' * (99 << 20)", json!({ "memoryMb": 64 }), "memory_limit", "memory", "64 MiB; limits.memoryMb"),
        ("while True: print('y' * 99999)", json!({ "timeoutMs": 60000 }), "output_limit", "output", "64 MiB"),
        (threads, json!({}), "runtime_error", "tasks", "256 processes"),
        ("for n in range(10001): open(str(n), 'w')", json!({}), "runtime_error", "files", "10000 files"),
    ] {
        let answer = run("python", code, limits);
        assert_has(&answer, json!({ "http": 200, "status": status, "limit": limit, "message": format!("~{message}") }));
        assert_ne!(answer["exitCode"], 0);
    }
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let answer = run("python", "print('head' + '.' * 999 + 'tail', end='')", json!({ "outputBytes": 8 }));
    assert_has(&answer, json!({ "status": "ok", "stdout": "headtail", "truncated": true }));
}

#[test]
fn an_answer_is_cut_to_64_mib() {
    let answer = run("python", "print('\\1' * (12 << 20))", json!({ "outputBytes": 64 << 20 }));
    assert!(answer["truncated"] == true && (50 << 20..64 << 20).contains(&answer.to_string().len()));
}

#[test]
fn what_was_printed_before_a_kill_is_kept() {
    let cpp = "#include <iostream>\nint main() { std::ios::sync_with_stdio(false); std::cout << \"last\"; for (volatile int i = 0;;) i = 1; }";
    for (language, code) in [
        ("python", "for n in range(999): print(n)\nprint('last', end='')\nwhile True: pass"),
        ("javascript", "console.log('last'); for (;;);"),
        ("perl", "print 'last'; sleep 60"),
        ("c", "#include <stdio.h>\n#include <unistd.h>\nint main() { printf(\"last\"); sleep(60); }"),
        ("cpp", cpp),
    ] {
        assert_has(
            &run(language, code, json!({ "timeoutMs": 3000 })),
            json!({ "status": "timeout", "stdout": "~last" }),
        );
    }
    let answer = run("python", "print('last')\nb'a' * (99 << 20)", json!({ "memoryMb": 64 }));
    assert_has(&answer, json!({ "status": "memory_limit", "stdout": "last\n" }));
    let answer = run("c", "#include <stdio.h>\nint main() { printf(\"last\"); return *(volatile int *)0; }", json!({}));
    assert_has(&answer, json!({ "signal": "SIGSEGV", "exitCode": 139, "stdout": "last" }));
}

#[test]
fn a_compiler_is_sandboxed_and_limited() {
    let canary = tempfile::NamedTempFile::new().unwrap();
    let answer = run("c", &format!("#include \"{}\"\nint main() {{}}", canary.path().display()), json!({}));
    assert_has(&answer, json!({ "status": "compile_error", "stderr": "~No such file", "compile": { "exitCode": 1 } }));
    let answer = run("cpp", "#include <regex>\nint main() { std::regex r(\"a\"); }", json!({ "compileTimeoutMs": 20 }));
    assert_has(
        &answer,
        json!({ "status": "compile_error", "limit": "wall_time", "message": "~limits.compileTimeoutMs" }),
    );
}

#[test]
fn no_value_switches_a_limit_off() {
    for field in ["timeoutMs", "cpuMs", "compileTimeoutMs", "memoryMb", "outputBytes"] {
        for value in ["0", "-1", "0.5", "1e30", "18446744073709551616"] {
            let answer = run("python", "", json!({ field: value.parse::<Value>().unwrap() }));
            assert_has(&answer, json!({ "http": 400, "error": format!("~limits.{field}") }));
        }
    }
}
