//! Installing and removing, with real mirrors, in a data folder of the test's own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, thread};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Server, assert_has, eventually, expect, has, tollbox};

struct Operator(TempDir);

impl Operator {
    fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = tollbox();
        command.args(line.split(' ')).env("TOLLBOX_DATA_DIR", self.0.path());
        command
    }

    #[track_caller]
    fn expect(&self, line: &str, status: i32, words: &str) {
        expect(self.command(line), status, words);
    }

    /// Adds a language that is the shell with a Debian package beside it.
    fn define(&self, name: &str, package: &str, example: &str, size_mb: u64) {
        let text = format!(
            "title = '{name}'\nextensions = ['{name}']\nmain = ['main.{name}']\nexample = '{example}'\n\
             failing = 'exit 3'\nprogram = 'sh'\nrun.command = ['sh', '{{entry}}']\n\
             install = {{ debian = ['{package}'], size_mb = {size_mb} }}"
        );
        fs::create_dir_all(self.0.path().join("catalogue")).unwrap();
        fs::write(self.0.path().join(format!("catalogue/{name}.toml")), text).unwrap();
    }

    fn trees(&self) -> usize {
        fs::read_dir(self.0.path().join("toolchains/trees")).unwrap().count()
    }
}

#[test]
#[ignore = "needs mmdebstrap, micromamba and their mirrors"]
fn a_running_server_follows_installations_and_outlives_failed_ones() {
    let operator = Operator::new();
    let server = Server::of(operator.command("serve --slots 2"));
    assert_has(&server.execute("m4", "eval(6 * 7)"), json!({ "code": "language_not_installed" }));
    let m4_works = || has(&server.execute("m4", "eval(6 * 7)"), &json!({ "stdout": "42" }));

    // Killed part of the way, and run again.
    let mut interrupted = operator.command("languages install m4").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(interrupted.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.contains("of disk")));
    eventually(|| operator.trees() == 1);
    interrupted.kill().unwrap();
    interrupted.wait().unwrap();
    operator.define("slow", "tree", "echo 1764", 1);
    operator.define("wrong", "dash", "echo 1765", 1);
    operator.expect("languages install M4 slow wrong python@3.9", 1, "Not installed: wrong");
    eventually(m4_works);
    assert_has(&server.execute("wrong", "true"), json!({ "code": "language_not_installed" }));
    operator.expect("languages install m4", 0, "installed already");
    operator.expect("languages check m4 slow", 0, "2 passed, 0 failed");

    // A mirror that hangs up, and a library that does not exist in that version.
    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mirror.local_addr().unwrap();
    thread::spawn(move || mirror.incoming().for_each(drop));
    operator.expect(&format!("languages install dc --debian-mirror http://{address}"), 2, "--debian-mirror");
    operator.expect("packages install python six==0.0.0", 1, "Check the names");
    assert!(m4_works());

    operator.expect("packages install python@3.9 six", 0, "Installed 1 of 1");
    eventually(|| server.execute("python", "import six, sys; assert sys.version < '3.9.9'")["status"] == "ok");
    assert!(server.send("GET", "/api/languages", b"").body().to_string().contains("\"six\""));
    operator.expect("packages list", 0, "python@3.9  six");
    operator.expect("packages remove python idna", 2, "idna is not among the added libraries");
    operator.expect("packages remove python SIX", 0, "Installed 1 of 1");
    eventually(|| server.execute("python", "import six")["status"] == "runtime_error");

    // A job that has started keeps its whole toolchain.
    thread::scope(|scope| {
        let code = "sleep 77 || tree --version";
        let body = json!({ "language": "slow", "code": code, "limits": { "timeoutMs": 60_000 } });
        let job = scope.spawn(|| server.post("/api/code/execute", &{ body }));
        eventually(|| sleeper(&server).is_some());
        operator.expect("languages remove slow python", 0, "Removed");
        eventually(|| server.execute("slow", "true")["code"] == "language_not_installed");
        rustix::process::kill_process(sleeper(&server).unwrap(), rustix::process::Signal::TERM).unwrap();
        assert_has(&job.join().unwrap(), json!({ "status": "ok", "stdout": "~tree v" }));
    });
    assert!(m4_works());
    operator.expect("languages remove m4", 0, "Removed");
    assert_eq!(operator.trees(), 0);
}

/// The `sleep` among the server's descendants.
fn sleeper(server: &Server) -> Option<rustix::process::Pid> {
    let mut family = vec![server.process.id().to_string()];
    while let Some(pid) = family.pop() {
        let process = Path::new("/proc").join(&pid);
        if fs::read(process.join("cmdline")).is_ok_and(|line| line == b"sleep\x0077\0") {
            return rustix::process::Pid::from_raw(pid.parse().ok()?);
        }
        for task in fs::read_dir(process.join("task")).into_iter().flatten().flatten() {
            let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
            family.extend(children.split_whitespace().map(String::from));
        }
    }
    None
}

#[test]
fn what_cannot_be_done_is_refused_with_its_remedy() {
    let operator = Operator::new();
    operator.define("huge", "dash", "echo 1764", 1 << 40);
    for (line, status, words) in [
        ("languages install pyton", 2, "nearest known are python"),
        ("languages install bash@4", 2, "one version only"),
        ("languages install kotlin --dry-run", 0, "To install: java, kotlin\nThat takes about"),
        ("languages install huge", 2, "too little room"),
        ("languages remove go", 2, "go is not installed"),
        ("languages check zig", 2, "tollbox languages install zig"),
        ("packages install npm lodash", 2, "tollbox languages install javascript"),
        ("packages install cobol x", 2, "not for `cobol`"),
    ] {
        operator.expect(line, status, words);
    }
    let bin = tempfile::tempdir().unwrap();
    for program in ["unshare", "setpriv", "newuidmap"] {
        symlink("/bin/true", bin.path().join(program)).unwrap();
    }
    let mut command = operator.command("languages install lua");
    command.env("PATH", bin.path());
    expect(command, 2, "apt-get install mmdebstrap");
    assert_eq!(operator.trees(), 0);
}

#[test]
fn a_sandbox_that_cannot_be_built_is_not_tried_again() {
    let operator = Operator::new();
    let language = "title = 'Kept'\nextensions = ['kept']\nmain = ['main.kept']\nexample = 'echo 1764'\nprogram = 'sh'\n\
                    version = ['echo', '1.0']\nhost = {}\nrun.command = ['sh', '{entry}']\n\
                    prepare = { command = ['touch', 'made'], keep = ['made'] }";
    fs::create_dir(operator.0.path().join("catalogue")).unwrap();
    fs::write(operator.0.path().join("catalogue/kept.toml"), language).unwrap();
    // With only a shell on its path, the server has few other toolchains to try.
    symlink("/bin/sh", operator.0.path().join("sh")).unwrap();
    let log = operator.0.path().join("log");
    let mut serve = operator.command("serve --cold");
    serve.env("PATH", operator.0.path()).stderr(fs::File::create(&log).unwrap());
    let server = Server::of(serve);

    fs::remove_dir_all(operator.0.path().join("cache")).unwrap();
    assert_has(&server.execute("kept", "true"), json!({ "http": 500 }));
    let read_log = || fs::read_to_string(&log).unwrap();
    eventually(|| read_log().contains("a request failed"));
    assert!(!read_log().contains("running a job again"), "{}", read_log());
}
