//! A warm run gives what a cold one gives.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Server, has, shared};

#[derive(Deserialize)]
struct Program {
    code: String,
    #[serde(default)]
    files: Vec<Value>,
    /// What both must give, so that they cannot agree by failing alike.
    gives: Value,
}

fn assert_alike(language: &str, programs: &str) {
    let cold = Server::start(&["--cold"]);
    let programs: std::collections::BTreeMap<String, Program> = toml::from_str(programs).unwrap();
    let listed = shared().send("GET", "/api/languages", b"").into_body();
    let offer = listed["data"]["languages"].as_array().unwrap().iter().find(|one| one["name"] == language).unwrap();
    let mut faults = Vec::new();
    // Other versions are tried by asking for them, as in `WARM_VERSIONS=3.9,3.14`.
    let versions = std::env::var("WARM_VERSIONS").unwrap_or(offer["versions"][0].as_str().unwrap().into());
    for (version, (name, program)) in
        versions.split(',').flat_map(|version| programs.iter().map(move |one| (version, one)))
    {
        let body = json!({ "language": language, "version": version, "code": program.code, "files": program.files, "args": ["a b", ""], "stdin": "é 1\r\n2" });
        let [warm, cold] = [shared(), &cold].map(|server| {
            let answer = server.post("/api/code/execute", &body);
            Value::from_iter(
                ["stdout", "stderr", "exitCode", "signal", "status"].map(|field| (field, answer[field].clone())),
            )
        });
        if warm != cold || !has(&warm, &program.gives) {
            faults.push(format!("{name} on {version}\n  warm {warm}\n  cold {cold}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn python_is_the_same_warm_and_cold() {
    assert_alike("python", include_str!("warm/python.toml"));
}

#[test]
fn python_jobs_are_forks_with_their_own_random_numbers() {
    let run =
        |code| (0..5).map(|_| shared().execute("python", code)["stdout"].to_string()).collect::<HashSet<_>>().len();
    assert_eq!(run("import random; print(random.random())"), 5);
    assert_eq!(run("print(hash('forks share their seed'))"), 1);
}
