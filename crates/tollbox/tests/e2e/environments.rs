//! Environments, made with real mirrors in the tests' data folder.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, process, thread};

use serde_json::{Value, json};

use crate::support::{Folder, MeteredServer, assert_has, data_dir, eventually, expect, has, shared, zip};

/// Builds a module that says what its build could do. `CANARY` is a file of the host.
const BACKEND: &str = r#"
import os, zipfile
def can(action):
    try: action(); return True
    except OSError: return False
def build_wheel(folder, *_, **__):
    facts = [os.getuid(), "TEST_SECRET" in os.environ, os.path.exists("CANARY"), can(lambda: open("/usr/probe", "w")),
             can(lambda: open(os.__file__, "a")), can(lambda: os.mkfifo("/opt/toolchain/pipe"))]
    with zipfile.ZipFile(folder + "/probe-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("probe.py", f"facts = {facts}")
        wheel.writestr("probe-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: probe\nVersion: 1\n")
        wheel.writestr("probe-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("probe-1.dist-info/RECORD", "")
    return "probe-1-py3-none-any.whl"
"#;

/// Answers every request on a loopback port with `file`.
fn serve(file: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            BufReader::new(&connection)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            _ = write!(connection, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", file.len())
                .and(connection.write_all(&file));
        }
    });
    format!("http://{address}")
}

fn run(environment: &str, language: &str, code: &str) -> Value {
    shared().post("/api/code/execute", &json!({ "environment": environment, "language": language, "code": code }))
}

#[test]
#[ignore = "needs the environment dev, and its mirrors"]
fn an_environment_is_built_confined_served_locked_and_removed() {
    let [first, second, third] = ["a", "b", "c"].map(|letter| format!("test-{}-{letter}", process::id()));
    let folder = Folder::with(&[("canary", "")]);
    let backend = BACKEND.replace("CANARY", folder.0.path().join("canary").to_str().unwrap());
    let build = "build-system = { requires = [], build-backend = 'backend', backend-path = ['.'] }";
    let source = serve(zip(&[("probe/backend.py", backend.as_bytes()), ("probe/pyproject.toml", build.as_bytes())]));
    folder.write(
        "needs",
        format!("\u{feff}# Mine\r\n\r\nPython-Dateutil==2.9.0.post0\r\nprobe @ {source}/probe.zip\r\n"),
    );
    let create = format!("env create {} -r needs -l python", first.to_uppercase());

    // Killed part of the way, and run again.
    let mut interrupted = folder.command(&create).stdout(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(interrupted.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok)
            .any(|line| line.contains("PyPI"))
    );
    interrupted.kill().and(interrupted.wait()).unwrap();
    assert_has(&run(&first, "python", ""), json!({ "http": 400, "code": "unknown_environment", "error": "~dev" }));
    let mut command = folder.command(&create);
    command.env("TEST_SECRET", "1");
    expect(command, 0, "Created");
    let code = "import os, probe, six; print(probe.facts, os.path.exists('/opt/toolchain/pipe'))";
    eventually(|| run(&first, "python", code)["http"] == 200);
    assert_has(&run(&first, "python", code), json!({ "stdout": "[65534, False, False, False, False, True] False\n" }));

    assert_has(
        &run("dev", "python", "import probe"),
        json!({ "message": format!("~The environment `{first}` has `probe`") }),
    );
    let listed = shared().send("GET", "/api/environments", b"").into_body();
    let expected = json!({ "name": first, "packages": { "pip": { "python-dateutil": "2.9.0.post0" } } });
    assert!(listed["data"]["environments"].as_array().unwrap().iter().any(|it| has(it, &expected)), "{listed}");
    expect(folder.command(&create), 0, "exists already");
    expect(folder.command(&format!("env create {first} -l python")), 2, "remove it first");

    // Without the library its dependency goes too, and the lock file brings both back.
    let lock = expect(folder.command(&format!("env show {first} --lock")), 0, "six==");
    folder.write("less.txt", format!("probe @ {source}/probe.zip"));
    expect(folder.command(&format!("env create {second} less.txt -l python")), 0, "Created");
    assert!(!expect(folder.command(&format!("env show {second} --lock")), 0, "probe").contains("six=="));
    expect(folder.command(&format!("env remove {first}")), 0, "Removed");
    folder.write("first.lock", &lock);
    expect(folder.command(&format!("env create {third} first.lock")), 0, "Created");
    assert_eq!(expect(folder.command(&format!("env show {third} --lock")), 0, ""), lock);
    eventually(|| run(&third, "python", "import six")["status"] == "ok");
    assert_has(&run(&second, "python", "import six"), json!({ "status": "runtime_error" }));

    // Another's languages and libraries, and more.
    folder.write("more.txt", "six");
    expect(folder.command(&format!("env create {first} more.txt --extends dev")), 0, "Created");
    eventually(|| run(&first, "javascript", "require('@babel/core')")["status"] == "ok");
    assert_has(&run(&first, "python", "import pytest, six"), json!({ "status": "ok" }));
    assert_has(&run(&first, "perl", ""), json!({ "http": 400, "error": "~has no perl; it has bash" }));

    // A lock file brings back npm's packages and crates too.
    let lock = expect(folder.command(&format!("env show {first} --lock")), 0, "node_modules/@babel/core");
    expect(folder.command(&format!("env remove {third}")), 0, "Removed");
    folder.write("more.lock", &lock);
    expect(folder.command(&format!("env create {third} more.lock")), 0, "Created");
    assert_eq!(expect(folder.command(&format!("env show {third} --lock")), 0, "name = \"anyhow\""), lock);

    folder.write("wrong.txt", "six==0.0.0");
    expect(folder.command("env create wrong wrong.txt --extends dev"), 2, "six==0.0.0");
    expect(folder.command(&format!("env remove {first} {second} {third}")), 0, "Removed");
    eventually(|| run(&second, "python", "")["code"] == "unknown_environment");
    assert!(!fs::read_to_string(data_dir().join("toolchains/installed.toml")).unwrap().contains("\"wrong\""));
}

#[test]
fn a_wrong_request_for_an_environment_names_its_fault() {
    let folder = Folder::with(&[("a.toml", "pips = []"), ("b.toml", "conda = ['--channel=other']"), ("c.txt", "-e .")]);
    for (line, words) in [
        ("env create ../a", "letters, digits"),
        ("env create mine", "mine is not built in"),
        ("env create mine a.toml", "unknown field `pips`"),
        ("env create mine b.toml", "not a package of conda-forge"),
        ("env create mine c.txt", "local path"),
        ("env create mine -l pyton", "nearest known are python"),
        ("env create mine --extends none", "no environment `none`"),
        ("env show none", "no environment `none`"),
        ("env remove none", "no environment `none`"),
    ] {
        expect(folder.command(&format!("{line} --data-dir data")), 2, words);
    }
}

#[test]
#[ignore = "needs the environments: tollbox env create data"]
fn each_language_finds_its_environments_libraries() {
    for (language, code) in [
        ("bash", "git --version >&2 && make --version >&2 && node -p 4 | python3 -c 'print(input() + \"2\")'"),
        ("javascript", "require('@babel/core'); console.log('42')"),
        (
            "java",
            "class A { public static void main(String[] a) { System.out.println(new com.google.gson.Gson().toJson(42)); } }",
        ),
        ("rust", "fn main() { println!(\"{}\", num_bigint::BigInt::from(42)) }"),
        (
            "python",
            "import pandas; pandas.DataFrame([42]).to_excel('a.xlsx'); print(pandas.read_excel('a.xlsx')[0][0])",
        ),
    ] {
        assert_has(&run(" Data", language, code), json!({ "stdout": "42\n" }));
    }
    let plot =
        "import seaborn, matplotlib.pyplot as plt\nseaborn.set_theme(); plt.title('销量 うりあげ 매출'); plt.show()";
    assert_has(&run("data", "python", plot), json!({ "stderr": "", "artifacts": [{ "mediaType": "image/png" }] }));
    assert_has(
        &shared().execute("python", "import sklearn"),
        json!({ "message": "~The environment `data` has `sklearn`" }),
    );
}

#[test]
#[ignore = "needs the environments: tollbox env create data"]
fn an_idle_template_gives_way_to_one_that_is_needed() {
    // Either template fits, and both do not.
    let server = MeteredServer::start(&["--slots=1", "--pool-memory-mb=110"]);
    let templates = || {
        let has = |process: &fs::DirEntry, file, text: &str| {
            fs::read(process.path().join(file)).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        let (cgroup, processes) =
            (format!("/tollbox-{}-", server.server.process.id()), fs::read_dir("/proc").unwrap().flatten());
        let own = Vec::from_iter(processes.filter(|it| has(it, "cgroup", &cgroup)));
        ["matplotlib", "scipy"].map(|library| own.iter().any(|it| has(it, "environ", library)))
    };
    for (library, running) in [("matplotlib.pyplot", [true, false]), ("scipy.stats", [false, true])] {
        let code = format!("import sys; print('{library}' in sys.modules)\nimport {library}");
        let files = json!([{ "name": "data.csv", "content": "1" }]);
        let (answer, was_warm) =
            server.execute(&json!({ "environment": "data", "language": "python", "code": code, "files": files }));
        assert_eq!((&answer["stdout"], was_warm), (&json!("True\n"), true), "{answer}");
        eventually(|| templates() == running);
        // A template that was used within the last two seconds is kept.
        thread::sleep(Duration::from_millis(2100));
    }
}
