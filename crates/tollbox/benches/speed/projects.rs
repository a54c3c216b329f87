//! Projects against the same command run bare, and what a second environment costs.

use std::process::{Command, Stdio};

use serde_json::json;
use tollbox_languages::{Catalogue, Installed, Store};

use crate::bare::Bare;
use crate::common::TOLLBOX;
use crate::contenders::Bench;
use crate::measure::Target::AtMost;
use crate::measure::{self, milliseconds};

const PYTEST: [(&str, &str); 3] = [
    ("calc/__init__.py", "def twice(n): return n + n # NUMBER"),
    (
        "tests/test_calc.py",
        "import pytest\nfrom calc import twice\n@pytest.mark.parametrize('n', range(10))\ndef test_twice(n): assert twice(n) == 2 * n",
    ),
    ("pyproject.toml", "project = { name = 'calc', version = '1' }"),
];
const CARGO: [(&str, &str); 3] = [
    ("Cargo.toml", "package = { name = 'calc', version = '0.1.0', edition = '2021' }\ndependencies.anyhow = '1'"),
    ("src/lib.rs", "pub fn twice(n: &str) -> anyhow::Result<i64> { Ok(2 * n.parse::<i64>()?) } // NUMBER"),
    ("tests/calc.rs", "#[test] fn twice() { assert_eq!(calc::twice(\"2\").unwrap(), 4) }"),
];
/// The target folder outlasts each run, so the dependency is built once. The profile is the environment's, as ours is.
const BARE_CARGO: &str = "mkdir -p ~/calc && cp -r . ~/calc && cd ~/calc && cargo test --no-fail-fast 2>&1";

pub fn against_bare(bench: &Bench) {
    let data_dir = &bench.options.data_dir;
    let catalogue = Catalogue::load(&data_dir.join("catalogue")).unwrap();
    let Some(shell) =
        Installed::read(&Store::at(data_dir)).unwrap().toolchains_in("dev", &catalogue).into_iter().next()
    else {
        return eprintln!("the environment dev is not installed, so its rows are left out");
    };
    let bare = Bare::new(&shell);
    for (work, files, command, target) in [
        ("A small pytest project", PYTEST, "/opt/toolchain/bin/python3 -m pytest", 0.5),
        ("A small Cargo project with a dependency", CARGO, BARE_CARGO, 1.1),
    ] {
        let numbered = |number: usize| files.map(|(name, text)| (name, text.replace("NUMBER", &number.to_string())));
        let ours = |number| {
            let files = numbered(number).map(|(name, content)| json!({ "name": name, "content": content }));
            assert_eq!(bench.post("/api/project", json!({ "files": files }))["success"], true);
        };
        let theirs = |number| _ = bare.run(command, &numbered(number).each_ref().map(|(name, text)| (*name, &**text)));
        measure::latency(20, &[&ours, &theirs]).report(work, "ms", AtMost(target));
    }
}

/// Adds one library to `data`. The disk is counted against that one environment alone, with its Debian root.
pub fn second_environment(bench: &Bench) {
    let data_dir = &bench.options.data_dir;
    let Some(lock_file) = Installed::read(&Store::at(data_dir)).unwrap().lock_file("data") else {
        return eprintln!("the environment data is not installed, so its rows are left out");
    };
    let catalogue = Catalogue::load(&data_dir.join("catalogue")).unwrap();
    let shell = Installed::read(&Store::at(data_dir)).unwrap().toolchains_in("data", &catalogue).remove(0);
    let root = shell.entries.iter().filter_map(|(path, entry)| match entry {
        tollbox_sandbox::Entry::Mount(source) if path.ends_with("usr") => Some(source.clone()),
        _ => None,
    });
    let kib = |paths: &[std::path::PathBuf]| -> f64 {
        let total = String::from_utf8(Command::new("du").arg("-skc").args(paths).output().unwrap().stdout).unwrap();
        total.split_whitespace().nth_back(1).unwrap().parse().unwrap()
    };
    let tollbox = |line: &str| {
        let mut command = Command::new(TOLLBOX);
        assert!(
            command
                .args(line.split(' '))
                .arg("--data-dir")
                .arg(data_dir)
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    };
    let requirements = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&requirements, "networkx").unwrap();
    let first = kib(&Vec::from_iter(root.chain(lock_file.parent().map(Into::into))));
    let (all, create) =
        ([data_dir.clone()], format!("env create benchmark --extends data -r {}", requirements.path().display()));
    let (before, seconds) = (kib(&all), milliseconds(|| tollbox(&create)) / 1e3);
    let added = kib(&all) - before;
    tollbox("env remove benchmark");
    println!("| A second environment with one more library | {seconds:.1} s | | | {} | |", AtMost(10.0).judge(seconds));
    let (mib, share) = ([added, first].map(|kib| kib / 1024.0), added / first);
    println!(
        "| Its disk, against the first's | {:.0} MiB | {:.0} MiB | **{share:.3}** | {} | |",
        mib[0],
        mib[1],
        AtMost(0.05).judge(share)
    );
}
