//! `/api/project` and `tollbox project`.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, expect, has, shared, with, zip};

/// A project, and what it gives with each `body` in place of `BODY` in its files.
#[derive(Deserialize)]
struct Project {
    files: BTreeMap<String, String>,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    body: String,
    command: Option<String>,
    gives: Value,
}

fn post(body: Value) -> Value {
    shared().post("/api/project", &body)
}

fn assert_runs(text: &str) {
    let mut faults = Vec::new();
    for (name, Project { files, runs }) in toml::from_str::<BTreeMap<String, Project>>(text).unwrap() {
        for Run { body, command, gives } in runs {
            let files =
                files.iter().map(|(name, content)| json!({ "name": name, "content": content.replace("BODY", &body) }));
            let answer = post(json!({ "files": Vec::from_iter(files), "command": command }));
            if !has(&answer, &json!({ "success": gives["verdict"] == "pass", "data": gives })) {
                faults.push(format!(
                    "{name} with {body}, {command:?}: expected {gives}\n  got {:.2500}",
                    answer.to_string()
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

macro_rules! layouts {
    ($($name:ident),*) => {$(
        #[test]
        #[ignore = "needs the environments: tollbox env create dev"]
        fn $name() {
            assert_runs(include_str!(concat!("projects/", stringify!($name), ".toml")));
        }
    )*};
}
layouts!(cargo, cmake, go, junit, npm, pytest);

const TEST: &str = "from calc import one\ndef test_one(): assert one() == 1\n";
const WRONG: &str = "def one():\n    return 2\n";
const PATCH: &str = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def one():\n-    return 2\n+    return 1\n";

fn archived(files: &[(&str, &[u8])]) -> Value {
    json!({ "archive": BASE64_STANDARD.encode(zip(files)) })
}

#[test]
#[ignore = "needs the environments: tollbox env create dev"]
fn a_patch_applies_however_it_and_the_files_were_saved() {
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let plain = PATCH.replace(" a/", " ").replace(" b/", " ");
    for code in [WRONG.into(), crlf(WRONG)] {
        for patch in [
            PATCH,
            PATCH.trim_end(),
            &crlf(PATCH),
            &plain,
            &format!("\u{feff}{PATCH}"),
            &format!("```diff\n{PATCH}```"),
        ] {
            let project = archived(&[
                ("repo-main/calc.py", code.as_bytes()),
                ("repo-main/test_calc.py", TEST.as_bytes()),
                ("__MACOSX/._a", b""),
            ]);
            assert_has(
                &post(with(project, json!({ "patch": patch }))),
                json!({ "data": { "verdict": "pass", "total": 1 } }),
            );
        }
    }
}

#[test]
#[ignore = "needs the environments: tollbox env create dev"]
fn a_faulty_project_is_refused_with_its_cause() {
    let files = |names: &[&str]| json!({ "files": Vec::from_iter(names.iter().map(|name| json!({ "name": name, "content": "" }))) });
    let many = Vec::from_iter((0..10_001).map(|number| number.to_string()));
    for (body, status, words) in [
        (json!({}), 400, "either `files` or `archive`"),
        (json!({ "archive": "!" }), 400, "not base64"),
        (json!({ "archive": BASE64_STANDARD.encode("text".repeat(999)) }), 400, "not a zip or tar.gz"),
        (archived(&[("big", &vec![0; 65 << 20])]), 413, "limited to"),
        (archived(&Vec::from_iter(many.iter().map(|name| (&**name, &b""[..])))), 413, "10000 files"),
        (archived(&[("README", b"")]), 400, "give a `command`"),
        (with(files(&["test_a.py"]), json!({ "patch": PATCH })), 400, "`patch` does not apply"),
        (with(files(&["test_a.py"]), json!({ "patch": "Looks good!" })), 400, "`patch` does not apply"),
        (files(&["Cargo.toml", "CMakeLists.txt"]), 400, "cpp and rust; set `language`"),
        (with(files(&["a.rb"]), json!({ "language": "Ruby" })), 400, "needs a `command`"),
        (with(files(&["test_a.py"]), json!({ "environment": "none" })), 400, "no environment `none`"),
    ] {
        assert_has(&post(body), json!({ "http": status, "error": format!("~{words}") }));
    }
}

#[test]
#[ignore = "needs the environments: tollbox env create dev"]
fn the_command_sends_a_folder_less_what_it_ignores() {
    let looks = "import os\ndef test_sent(): assert sorted(set(os.listdir()) - {'.pytest_cache'}) == \
                 ['.gitignore', 'calc.py', 'fix.diff', 'inside', 'test_calc.py', 'test_sent.py'] and open('inside').read()";
    let files = [("a/calc.py", WRONG), ("a/test_calc.py", TEST), ("a/test_sent.py", looks), ("a/fix.diff", PATCH)];
    let folder = Folder::with(&files);
    [("a/.gitignore", "*.key\r\n"), ("a/my.key", ""), ("a/node_modules/b", ""), ("canary", "")]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    symlink("../canary", folder.0.path().join("a/outside"))
        .and(symlink("calc.py", folder.0.path().join("a/inside")))
        .unwrap();
    let server = format!("--server {}", shared().url);
    expect(folder.command(&format!("project a {server}")), 1, "FAIL test_calc.test_one");
    expect(folder.command("project a --patch a/fix.diff"), 0, "2 passed, 0 failed");
    assert!(
        Command::new("tar")
            .args("czf a.tgz -C a ./calc.py ./test_calc.py".split(' '))
            .current_dir(&folder.0)
            .status()
            .unwrap()
            .success()
    );
    expect(folder.command(&format!("project a.tgz --patch a/fix.diff {server}")), 0, "1 passed");
}
