//! Sandboxes of each kind, with Python in them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tollbox_sandbox::{
    Collected, Command, Disk, Ending, Entry, Error, Exit, File, Host, Job, Launch, Layout, Limit, Limits, Occupant,
    Process, Root, Sandbox, Session, SessionProcess, StopSignal, Stream, Template, Wiring,
};

const PYTHON: &str = "/usr/bin/python3";
const PRELUDE: &str = "import ctypes, errno, os, signal, socket, subprocess, sys, time\n";
const TEMPLATE: &str = "del os.environ['LD_PRELOAD'], os.environ['TOLLBOX_TEMPLATE']
os.putenv('TOLLBOX_FORK_JOBS', '1'); os.fork()";
const STARTED: &str = "del os.environ['TOLLBOX_WAIT']; os.write(3, b'!')";
const RESUME: &str = "os.read(3, 1); os.close(3); exec(open('main.py').read())";

pub const LIMITS: Limits = Limits {
    wall_time: Duration::from_secs(120),
    cpu_time: Duration::from_secs(120),
    memory_bytes: 128 << 20,
    tasks: 16,
    output_kept: 1 << 16,
    output_written: 1 << 20,
    stop_signal: StopSignal::SigXcpu,
};

pub struct Fixture {
    root: Arc<Root>,
    occupant: Occupant,
    /// Stands for a toolchain at `/shared`. Anyone may write to it, so only its mount protects it.
    pub shared: Arc<TempDir>,
}

pub async fn fixtures() -> [Fixture; 3] {
    let (root, shared) = open_root(Host::open(false).unwrap(), false).await;
    let occupants = [Occupant::Empty, fork_of_template(&root).await, Occupant::Started(warm_python(STARTED))];
    occupants.map(|occupant| Fixture { root: root.clone(), occupant, shared: shared.clone() })
}

/// For a session's command, and for its warm interpreter.
pub async fn session_fixtures(host: Arc<Host>) -> [Fixture; 2] {
    let (root, shared) = open_root(host, true).await;
    let occupants = [Occupant::Empty, fork_of_template(&root).await];
    occupants.map(|occupant| Fixture { root: root.clone(), occupant, shared: shared.clone() })
}

async fn fork_of_template(root: &Arc<Root>) -> Occupant {
    Occupant::Fork(Template::start(root.clone(), warm_python(TEMPLATE), 2).await.unwrap())
}

fn warm_python(start: &str) -> Command {
    python(&["-c", &format!("{PRELUDE}{start}; {RESUME}")])
}

async fn open_root(host: Arc<Host>, is_session: bool) -> (Arc<Root>, Arc<TempDir>) {
    let shared = Arc::new(tempfile::tempdir().unwrap());
    fs::set_permissions(shared.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let system = ["/usr", "/bin", "/lib", "/lib64"].map(PathBuf::from).into_iter().filter(|path| path.exists());
    let system = system.map(|path| (path.clone(), fs::read_link(&path).map_or(Entry::Mount(path), Entry::Link)));
    let entries = system.chain([("/shared".into(), Entry::Mount(shared.path().into()))]).collect();
    let layout = Layout { entries, system_facts: false, disk: Disk { bytes: 8 << 20, files: 100 }, is_session };
    (Root::open(host, layout).await.unwrap(), shared)
}

fn python(args: &[&str]) -> Command {
    Command {
        argv: [PYTHON].iter().chain(args).map(|&word| word.into()).collect(),
        env: [("LANG".into(), "C.UTF-8".into())].into(),
    }
}

impl Fixture {
    pub fn job(&self, code: &str) -> Job {
        let launch = match self.occupant {
            Occupant::Empty => Launch::Command(python(&["main.py"])),
            _ => Launch::Resume(Vec::new()),
        };
        Job { files: vec![File::new("main.py", format!("{PRELUDE}{code}"))], ..Job::new(launch, LIMITS) }
    }

    /// Starts a template that runs `code` before it forks.
    pub async fn template(&self, code: &str) -> Result<Arc<Template>, Error> {
        Template::start(self.root.clone(), python(&["-c", &format!("{PRELUDE}{code}\n{TEMPLATE}; {RESUME}")]), 3).await
    }

    pub async fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.root.clone(), self.occupant.clone()).await.unwrap()
    }

    pub async fn run(&self, job: Job) -> Exit {
        self.run_and_collect(job).await.0
    }

    pub async fn run_and_collect(&self, job: Job) -> (Exit, Vec<Collected>) {
        self.sandbox().await.run(job).await.unwrap()
    }

    /// Starts `code` as this fixture's kind of process. The sandbox must not have a `main.py` yet.
    pub async fn spawn_main(&self, sandbox: &mut Sandbox, code: &str) -> Process {
        let Job { launch, files, limits, .. } = self.job(code);
        assert!(sandbox.put_files(files).await.unwrap());
        sandbox.spawn(launch, limits).await.unwrap()
    }

    /// Opens a session, and starts `code` as this fixture's kind of process.
    pub async fn session(&self, code: &str) -> (Session, SessionProcess) {
        let mut sandbox = self.sandbox().await;
        assert!(sandbox.put_files(self.job(code).files).await.unwrap());
        let (session, warm) = Session::start(sandbox, LIMITS.memory_bytes, LIMITS.tasks, Vec::new()).await.unwrap();
        let process = match warm {
            Some(fork) => fork,
            None => spawn_in(&session, code, Wiring::Pipes).await,
        };
        (session, process)
    }

    pub async fn prints(&self, code: &str) -> String {
        printed(self.run(self.job(code)).await)
    }
}

/// Starts `code` in a fresh Python.
pub async fn spawn(sandbox: &mut Sandbox, code: &str, limits: Limits) -> Process {
    sandbox.spawn(Launch::Command(python(&["-c", &format!("{PRELUDE}{code}")])), limits).await.unwrap()
}

/// The output of a process that must have succeeded.
pub fn printed(exit: Exit) -> String {
    assert_eq!(exit.ending, Ending::Code(0), "{}", exit.stderr.into_text());
    exit.stdout.into_text().trim_end().into()
}

pub async fn spawn_in(session: &Session, code: &str, wiring: Wiring) -> SessionProcess {
    session.spawn(python(&["-c", &format!("{PRELUDE}{code}")]), "/box".into(), wiring).await.unwrap()
}

/// The output of a session's process, which must succeed.
pub async fn printed_in_session(mut process: SessionProcess) -> String {
    let mut texts = [Vec::new(), Vec::new()];
    while let Some((stream, bytes)) = process.outputs.next().await {
        texts[usize::from(stream == Stream::Stderr)].extend(bytes);
    }
    let [stdout, stderr] = texts.map(|text| String::from_utf8(text).unwrap());
    assert_eq!(process.handle.wait().await.unwrap(), Ending::Code(0), "{stdout}{stderr}");
    stdout.trim_end().into()
}

/// What `code` prints in each kind of session.
pub async fn prints_in_sessions(code: &str) -> Vec<String> {
    let mut outputs = Vec::new();
    for fixture in session_fixtures(Host::open(false).unwrap()).await {
        let (_session, process) = fixture.session(code).await;
        outputs.push(printed_in_session(process).await);
    }
    outputs
}

/// In each kind of job and of session.
pub async fn assert_prints(code: &str, expected: &str) {
    assert_jobs_print(code, expected).await;
    assert_eq!(prints_in_sessions(code).await, [expected; 2], "in sessions");
}

pub async fn assert_jobs_print(code: &str, expected: &str) {
    for (fixture, kind) in fixtures().await.iter().zip(["cold", "forked", "started"]) {
        assert_eq!(fixture.prints(code).await, expected, "{kind}");
    }
}

/// Code that tries each statement and prints how it failed.
pub fn attempts(statements: &[&str]) -> String {
    let attempt = |statement| {
        format!("try: {statement}; print('allowed')\nexcept OSError as e: print(errno.errorcode[e.errno])\n")
    };
    statements.iter().map(attempt).collect()
}

pub async fn assert_hits(limit: Limit, limits: Limits, code: &str) -> Vec<Exit> {
    let mut exits = Vec::new();
    for fixture in fixtures().await {
        let exit = fixture.run(Job { limits, ..fixture.job(code) }).await;
        assert_eq!(exit.limit, Some(limit), "{exit:?}");
        assert_ne!(exit.ending, Ending::Code(0));
        exits.push(exit);
    }
    exits
}

/// The host's view of the processes that have `marker` among their arguments.
pub fn marked(marker: &str) -> Vec<PathBuf> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(|path| fs::read_to_string(path.join("cmdline")).is_ok_and(|line| line.contains(marker))).collect()
}

pub async fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = look() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

/// The cgroup of a sandboxed process, as `tree/number`.
pub fn cgroup_name(process: &Path) -> String {
    let membership = fs::read_to_string(process.join("cgroup")).unwrap();
    membership.lines().find_map(|line| line.rfind("/tollbox-").map(|start| line[start + 1..].into())).unwrap()
}

/// One directory for each hierarchy that has such a cgroup.
pub fn cgroups_named(name: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    all.flatten().map(walkdir::DirEntry::into_path).filter(|path| path.ends_with(name)).collect()
}
