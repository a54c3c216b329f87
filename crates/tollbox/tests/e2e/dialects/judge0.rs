//! Judge0's requests and verdicts.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::get;
use crate::support::{assert_has, has, shared, with};

const PYTHON: u32 = 71;
const C: u32 = 50;

/// Waits for the result. The submission is stored already finished, so no other server can claim it.
fn submit(id: u32, code: &str, more: Value) -> Value {
    shared().post("/submissions/?wait=true&fields=*", &with(json!({ "language_id": id, "source_code": code }), more))
}

fn zipped(fill: impl FnOnce(&mut ZipWriter<Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::default());
    fill(&mut zip);
    zip.finish().unwrap().into_inner()
}

fn zip_of(files: &[(&str, &str)]) -> Vec<u8> {
    zipped(|zip| {
        for (name, content) in files {
            zip.start_file(*name, SimpleFileOptions::default()).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
    })
}

fn additional(zip: Vec<u8>) -> Value {
    json!({ "additional_files": BASE64_STANDARD.encode(zip) })
}

#[test]
fn an_answer_has_judge0s_fields_and_types() {
    let body = json!({ "language_id": "71", "source_code": "print(input())", "stdin": "é", "cpu_time_limit": null });
    let answer = shared().post("/submissions?wait=true", &body);
    let fields = Vec::from_iter(answer.as_object().unwrap().keys());
    assert_eq!(fields, ["stdout", "time", "memory", "stderr", "token", "compile_output", "message", "status", "http"]);
    let status = json!({ "id": 3, "description": "Accepted" });
    assert_has(&answer, json!({ "http": 201, "stdout": "é\n", "stderr": null, "time": "~.", "status": status }));

    let path = format!("/submissions/{}", answer["token"].as_str().unwrap());
    let all = json!({ "stdin": "w6k=", "cpu_time_limit": "5.0", "language": { "id": 71, "name": "~Python (3." } });
    assert_has(&get(shared(), &format!("{path}?fields=*&base64_encoded=true")), all);
    assert_eq!(
        get(shared(), &format!("{path}?fields=status_id,stdin")),
        json!({ "status_id": 3, "stdin": "é", "http": 200 })
    );
    assert_has(
        &get(shared(), &format!("{path}?fields=a,time,b")),
        json!({ "http": 400, "error": "invalid fields: [a, b]" }),
    );
    assert_has(&get(shared(), "/submissions/unknown"), json!({ "http": 404 }));
    assert_eq!(shared().send("DELETE", &path, b"").into_body(), json!({ "error": "delete not allowed" }));

    assert_has(&submit(0, "1", json!({ "language_id": 71.0 })), json!({ "language_id": 71, "status_id": 3 }));
    let form = shared().send("POST", "/submissions?wait=true", b"language_id=71&source_code=print(1+%2B+1)");
    assert_eq!(form.body()["stdout"], "2\n");
}

#[test]
fn each_ending_has_its_status() {
    let kill =
        |signal| format!("import os, signal; signal.signal({signal}, signal.SIG_DFL); os.kill(os.getpid(), {signal})");
    for (code, more, expected) in [
        ("print('a  \\r\\nb\\n')", json!({ "expected_output": "a\nb" }), json!({ "status_id": 3 })),
        ("pass", json!({ "expected_output": "" }), json!({ "status_id": 3, "stdout": null })),
        ("print(' a')", json!({ "expected_output": "a" }), json!({ "status_id": 4 })),
        (
            "while True: pass",
            json!({ "cpu_time_limit": "0.2" }),
            json!({ "status_id": 5, "message": "Time limit exceeded" }),
        ),
        ("import time; time.sleep(60)", json!({ "wall_time_limit": 1 }), json!({ "status_id": 5 })),
        (&kill(11), json!({}), json!({ "status_id": 7, "exit_signal": 11 })),
        ("print('x' * 2000)", json!({ "max_file_size": 1 }), json!({ "status_id": 8 })),
        (&kill(8), json!({}), json!({ "status_id": 9 })),
        (&kill(6), json!({}), json!({ "status_id": 10 })),
        ("exit(2)", json!({ "expected_output": "a" }), json!({ "status_id": 11, "exit_code": 2 })),
        (
            "b'x' * 99_000_000",
            json!({ "memory_limit": 32000.0 }),
            json!({ "status_id": 11, "message": "Exited with error status 137" }),
        ),
        (&kill(15), json!({}), json!({ "status_id": 12 })),
        ("exit('e')", json!({ "redirect_stderr_to_stdout": true }), json!({ "stdout": "e\n", "stderr": null })),
        (
            "import sys; print(sys.argv[1:])",
            json!({ "command_line_arguments": "'a b' $c;" }),
            json!({ "stdout": "['a b', '$c;']\n" }),
        ),
    ] {
        assert_has(&submit(PYTHON, code, more), expected);
    }
    let nothing =
        json!({ "status_id": 6, "compile_output": "~error", "stderr": null, "time": null, "exit_code": null });
    assert_has(&submit(C, "int main( {", json!({})), nothing);
    assert_has(
        &submit(C, "int main() { return N; }", json!({ "compiler_options": "-DN=4" })),
        json!({ "exit_code": 4 }),
    );
}

#[test]
fn bytes_that_are_not_text_need_base64() {
    let code = BASE64_STANDARD.encode("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); exit(1)");
    let body =
        json!({ "language_id": PYTHON, "source_code": format!("{}\n{}\n", &code[..60], &code[60..]), "stdin": "/wA=" });
    let answer = shared().post("/submissions?wait=true&base64_encoded=true", &body);
    assert_has(&answer, json!({ "stdout": "/wA=", "message": BASE64_STANDARD.encode("Exited with error status 1") }));
    let as_text = get(shared(), &format!("/submissions/{}", answer["token"].as_str().unwrap()));
    assert_has(&as_text, json!({ "http": 400, "error": "~cannot be converted to UTF-8" }));
    let waited = submit(PYTHON, "import os; os.write(1, b'\\xff')", json!({}));
    assert_has(&waited, json!({ "http": 201, "error": "~cannot be converted to UTF-8", "token": "~-" }));
}

#[test]
fn faults_are_listed_by_attribute() {
    let blank = json!({ "language_id": ["can't be blank"], "source_code": ["can't be blank"], "http": 422 });
    assert_eq!(shared().post("/submissions", &json!({ "source_code": " \n" })), blank);
    for (field, value, message) in [
        ("language_id", json!(150), "language with id 150 doesn't exist"),
        ("language_id", json!(70), "language with id 70 doesn't exist"),
        ("wall_time_limit", json!(61), "must be less than or equal to 60"),
        ("memory_limit", json!("much"), "is not a number"),
        ("number_of_runs", json!(0), "must be greater than or equal to 1"),
        ("compiler_options", json!("-O2"), "setting compiler options is only allowed for compiled languages"),
        ("command_line_arguments", json!("'a"), "~never closed"),
        ("enable_network", json!(true), "enabling network is not allowed"),
        ("callback_url", json!("http://grader.test"), "setting callback is not allowed"),
        ("additional_files", json!("aGk="), "~not a zip"),
    ] {
        assert_has(&submit(PYTHON, "1", json!({ field: value })), json!({ "http": 422, field: [message] }));
    }
}

#[test]
fn additional_files_lie_beside_the_source_and_never_replace_it() {
    let files = zip_of(&[("main.py", "n = 5"), ("script.py", "print('zip')"), ("data/a.txt", "text")]);
    let answer = submit(PYTHON, "import main; print(main.n, open('data/a.txt').read())", additional(files));
    assert_has(&answer, json!({ "stdout": "5 text\n" }));
    let files = zip_of(&[("f.c", "int f() { return 9; }"), ("__MACOSX/._f.c", "\0\u{5}")]);
    let more = with(additional(files), json!({ "compiler_options": "f.c" }));
    assert_has(&submit(C, "int f(); int main() { return f(); }", more), json!({ "exit_code": 9 }));
}

#[test]
fn only_the_main_file_is_compiled_and_to_its_ids_standard() {
    let other = additional(zip_of(&[("f.c", "int f() { return 9; }")]));
    assert_has(&submit(C, "#include \"f.c\"\nint main() { return f(); }", other), json!({ "exit_code": 9 }));
    let code = "int main() { return __cplusplus / 100 % 100; }";
    for (id, options, standard) in [(54, "", 14), (105, "", 17), (54, "-std=c++20", 20)] {
        assert_has(&submit(id, code, json!({ "compiler_options": options })), json!({ "exit_code": standard }));
    }
    for (id, name) in
        [(92, "Python"), (93, "JavaScript"), (97, "JavaScript"), (100, "Python"), (104, "C "), (109, "Python")]
    {
        assert_has(&get(shared(), &format!("/languages/{id}")), json!({ "name": format!("~{name}") }));
    }
}

#[test]
fn a_zip_holds_only_plain_files_within_its_limits() {
    let link = zipped(|zip| zip.add_symlink("link", "elsewhere", SimpleFileOptions::default()).unwrap());
    let names: Vec<_> = (0..1001).map(|number| number.to_string()).collect();
    let many = zip_of(&Vec::from_iter(names.iter().map(|name| (&**name, ""))));
    let mut understated = zip_of(&[("a", &"0".repeat(99_999))]);
    let directory = understated.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    understated[directory + 24..][..4].copy_from_slice(&[1, 0, 0, 0]);
    for (zip, field, message) in [
        (link, "additional_files", "~is a link or a special file"),
        (many, "additional_files", "~limited to 1000 files"),
        (zip_of(&[("a", &"0".repeat((32 << 20) + 1))]), "additional_files", "~32 MiB"),
        (understated, "additional_files", "~"),
        (zip_of(&[("../a", "")]), "base", "~files stay within the work folder"),
        (zip_of(&[("/a", "")]), "base", "~is absolute"),
    ] {
        assert_has(&submit(PYTHON, "1", additional(zip)), json!({ "http": 422, field: [message] }));
    }
}

#[test]
fn a_multi_file_program_is_built_and_run_by_its_scripts() {
    let project = |files: &[_]| submit(89, "", with(additional(zip_of(files)), json!({ "stdin": "in" })));
    let built = project(&[("compile", "echo note\r\necho made > out\r\n"), ("run.sh", "cat out -")]);
    assert_has(&built, json!({ "status_id": 3, "compile_output": "note\n", "stdout": "made\nin" }));
    assert_has(
        &project(&[("compile.sh", "echo no; exit 1"), ("run", "")]),
        json!({ "status_id": 6, "compile_output": "no\n" }),
    );
    assert_has(&project(&[("folder/run", "")]), json!({ "http": 422, "base": ["~needs `run` or `run.sh`"] }));
    assert_has(
        &submit(89, "1", json!({})),
        json!({ "source_code": ["must be blank"], "additional_files": ["can't be blank"] }),
    );
    assert_has(&submit(43, "just\r\ntext", json!({})), json!({ "stdout": "just\r\ntext" }));
    assert_has(&submit(44, "#!/bin/sh\necho $1", json!({ "command_line_arguments": "a" })), json!({ "stdout": "a\n" }));
}

#[test]
fn the_extra_edition_has_its_own_version_and_ids() {
    for (prefix, version, id, other) in [("", "1.13.1", 71, 10), ("/extra", "1.13.1-extra", 10, 71)] {
        assert_eq!(get(shared(), &format!("{prefix}/about"))["version"], version);
        let languages = shared().send("GET", &format!("{prefix}/languages"), b"").into_body();
        assert!(languages.as_array().unwrap().iter().any(|language| has(language, &json!({ "id": id }))));
        assert_has(
            &get(shared(), &format!("{prefix}/languages/{id}")),
            json!({ "name": "~Python", "is_archived": false }),
        );
        assert_has(&get(shared(), &format!("{prefix}/languages/{other}")), json!({ "http": 404 }));
    }
}
