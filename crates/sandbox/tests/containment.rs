//! What a sandbox promises, against the real kernel. Each probe runs cold and as a fork of a template.
#![allow(clippy::unwrap_used)]

use std::collections::HashSet;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, process};

use tollbox_sandbox::{
    Command, Disk, Ending, Entry, Exit, File, Host, Job, Launch, Layout, Limit, Limits, Occupant, Root, Sandbox,
    Template, Wanted,
};

const PYTHON: &str = "/usr/bin/python3";
const PRELUDE: &str = "import ctypes, errno, os, signal, socket, subprocess, sys, time\n";
const TEMPLATE: &str = "del os.environ['LD_PRELOAD'], os.environ['TOLLBOX_TEMPLATE']
os.putenv('TOLLBOX_FORK_JOBS', '1'); os.fork(); os.read(3, 1); os.close(3); exec(open('main.py').read())";

const LIMITS: Limits = Limits {
    wall_time: Duration::from_secs(120),
    cpu_time: Duration::from_secs(120),
    memory_bytes: 128 << 20,
    tasks: 16,
    output_kept: 1 << 16,
    output_written: 1 << 20,
};

struct Rig {
    root: Arc<Root>,
    template: Option<Arc<Template>>,
}

async fn rigs() -> [Rig; 2] {
    let system = ["/usr", "/bin", "/lib", "/lib64"].map(PathBuf::from).into_iter().filter(|path| path.exists());
    let entries =
        system.map(|path| (path.clone(), fs::read_link(&path).map_or(Entry::Mount(path), Entry::Link))).collect();
    let layout = Layout { entries, system_facts: false, disk: Disk { bytes: 8 << 20, files: 100 } };
    let root = Root::open(Host::open(false).unwrap(), layout).await.unwrap();
    let template = root.template(python(&["-c", &format!("{PRELUDE}{TEMPLATE}")])).await.unwrap();
    [Rig { root: root.clone(), template: None }, Rig { root, template: Some(template) }]
}

fn python(args: &[&str]) -> Command {
    Command {
        argv: [PYTHON].iter().chain(args).map(|&word| word.into()).collect(),
        env: [("LANG".into(), "C.UTF-8".into())].into(),
    }
}

impl Rig {
    fn job(&self, code: &str) -> Job {
        let launch =
            if self.template.is_some() { Launch::Resume(Vec::new()) } else { Launch::Command(python(&["main.py"])) };
        Job { files: vec![File::new("main.py", format!("{PRELUDE}{code}"))], ..Job::new(launch, LIMITS) }
    }

    async fn run(&self, job: Job) -> Exit {
        Sandbox::new(self.root.clone(), self.template.clone().map_or(Occupant::Empty, Occupant::Fork))
            .await
            .unwrap()
            .run(job)
            .await
            .unwrap()
    }

    async fn prints(&self, code: &str) -> String {
        let exit = self.run(self.job(code)).await;
        assert_eq!(exit.ending, Ending::Code(0), "{}", exit.stderr.into_text());
        exit.stdout.into_text().trim_end().into()
    }
}

async fn assert_prints(code: &str, expected: &str) {
    for rig in rigs().await {
        assert_eq!(rig.prints(code).await, expected, "forked: {}", rig.template.is_some());
    }
}

/// Code that tries each statement and prints how it failed.
fn attempts(statements: &[&str]) -> String {
    let attempt = |statement| {
        format!("try: {statement}; print('allowed')\nexcept OSError as e: print(errno.errorcode[e.errno])\n")
    };
    statements.iter().map(attempt).collect()
}

async fn assert_hits(limit: Limit, limits: Limits, code: &str) -> Vec<Exit> {
    let mut exits = Vec::new();
    for rig in rigs().await {
        let exit = rig.run(Job { limits, ..rig.job(code) }).await;
        assert_eq!(exit.limit, Some(limit), "{exit:?}");
        assert_ne!(exit.ending, Ending::Code(0));
        exits.push(exit);
    }
    exits
}

/// The host's view of the processes that have `marker` among their arguments.
fn marked(marker: &str) -> Vec<PathBuf> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(|path| fs::read_to_string(path.join("cmdline")).is_ok_and(|line| line.contains(marker))).collect()
}

async fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = look() {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

fn cgroups_named(name: &str) -> usize {
    let all = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    all.flatten().filter(|entry| entry.path().ends_with(name)).count()
}

#[tokio::test]
async fn a_job_cannot_read_a_canary_file() {
    let canary = tempfile::NamedTempFile::new().unwrap();
    canary.as_file().set_permissions(fs::Permissions::from_mode(0o644)).unwrap();
    let open = |root| format!("open('{root}{}')", canary.path().display());
    assert_prints(
        &attempts(&[&open(""), &open("/proc/1/root"), &open("/proc/self/root/../..")]),
        "ENOENT\nENOENT\nENOENT",
    )
    .await;
}

#[tokio::test]
async fn a_job_has_only_its_own_environment_and_streams() {
    assert!(std::env::vars().count() > 1);
    let code =
        "print(sorted(os.environ), b'PATH' in open('/proc/self/environ', 'rb').read(), os.listdir('/proc/self/fd'))";
    // The fourth descriptor is the listing itself.
    assert_prints(code, "['LANG'] False ['0', '1', '2', '3']").await;
}

#[tokio::test]
async fn a_job_reaches_its_own_loopback_and_not_the_hosts() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let name = format!("canary-{}", process::id());
    let _unix = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let code = attempts(&[
        &format!("socket.create_connection(('127.0.0.1', {}))", tcp.local_addr().unwrap().port()),
        &format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
        "own = socket.create_server(('localhost', 0)); socket.create_connection(own.getsockname())",
    ]);
    assert_prints(&code, "ECONNREFUSED\nECONNREFUSED\nallowed").await;
    tcp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err());
}

#[tokio::test]
async fn a_job_has_its_own_namespaces_and_under_root_its_own_user() {
    let kinds = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"];
    let marker = format!("600.1{}", process::id());
    let ([cold, forked], code) = (rigs().await, format!("os.execv('/bin/sleep', ['sleep', '{marker}'])"));
    let mut jobs = Box::pin(async { tokio::join!(cold.run(cold.job(&code)), forked.run(forked.job(&code))) });
    let look = eventually(|| Some(marked(&marker)).filter(|found| found.len() == 2));
    let found = tokio::select! { found = look => found, exits = &mut jobs => panic!("{exits:?}") };

    let processes = [&*found[0], &found[1], Path::new("/proc/self")];
    for kind in kinds {
        assert_eq!(
            HashSet::from(processes.map(|process| fs::read_link(process.join("ns").join(kind)).unwrap())).len(),
            3,
            "{kind}"
        );
    }
    let users = processes.map(|process| fs::metadata(process).unwrap().uid());
    assert_eq!(HashSet::from(users).len(), if users[2] == 0 { 3 } else { 1 });
}

#[tokio::test]
async fn a_job_has_no_privilege() {
    let code = "status = dict(line.split(':\\t') for line in open('/proc/self/status').read().splitlines() if ':\\t' in line)
print(os.getuid(), {int(status[key], 16) for key in status if key.startswith('Cap')}, status['NoNewPrivs'], status['Seccomp'])
print([name for name in os.listdir('/proc') if name != str(os.getpid())], os.getsid(0) == os.getpid(), sorted(os.listdir('/dev')))";
    let devices = "['fd', 'full', 'null', 'random', 'shm', 'stderr', 'stdin', 'stdout', 'urandom', 'zero']";
    assert_prints(code, &format!("1000 {{0}} 1 2\n['self', 'thread-self'] True {devices}")).await;
}

#[tokio::test]
async fn only_the_scratch_folders_are_writable() {
    let folders = ["/box", "/tmp", "/home/sandbox", "/dev/shm", "", "/usr/lib", "/etc", "/dev", "/opt/tollbox"];
    let writes = folders.map(|folder| format!("open('{folder}/canary', 'w')"));
    let expected = ["allowed\n".repeat(4), "EROFS\n".repeat(5)].concat();
    assert_prints(&attempts(&writes.each_ref().map(String::as_str)), expected.trim_end()).await;
}

#[tokio::test]
async fn calls_outside_the_allow_list_are_refused() {
    let call = |number: libc::c_long, arguments| format!("call({number}, {arguments})");
    let code = attempts(&[
        &call(libc::SYS_unshare, "0x10000000"),
        &call(libc::SYS_clone, "0x10000011, 0"),
        &call(libc::SYS_prlimit64, "1, 0, 0, 0"),
        &call(libc::SYS_clone3, "0, 0"),
        &call(libc::SYS_ptrace, "0"),
        &call(libc::SYS_keyctl, "0, -3, 0"),
        &call(libc::SYS_io_uring_setup, "0, 0"),
        "socket.socket(socket.AF_VSOCK)",
    ]);
    let helper = "def call(*words):\n  if ctypes.CDLL(None, use_errno=True).syscall(*words) < 0: raise OSError(ctypes.get_errno(), '')\n";
    let expected = ["EPERM\n".repeat(3), "ENOSYS\n".repeat(5)].concat();
    assert_prints(&format!("{helper}{code}"), expected.trim_end()).await;
}

#[tokio::test]
async fn a_job_sees_nothing_of_the_job_before_it() {
    let code = "paths = [f'{folder}/mark' for folder in ('/box', '/tmp', '/home/sandbox', '/dev/shm')]
print(any(map(os.path.exists, paths)), hasattr(sys, 'mark'), ctypes.CDLL(None).shmget(7, 1, 0) >= 0)
sys.mark = [open(path, 'w') for path in paths]
assert ctypes.CDLL(None).shmget(7, 1, 0o1600) >= 0
os.kill(1, signal.SIGKILL)";
    for rig in rigs().await {
        for _ in 0..2 {
            assert_eq!(rig.prints(code).await, "False False False");
        }
    }
}

#[tokio::test]
async fn a_job_leaves_no_process_mount_or_cgroup_behind() {
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
    for (index, rig) in rigs().await.into_iter().enumerate() {
        for hang_up in [false, true] {
            let marker = format!("600.2{index}{}{}", u8::from(hang_up), process::id());
            let code = format!(
                "child = subprocess.Popen(['/bin/sleep', '{marker}'], start_new_session=True); child.wait()
subprocess.Popen(['/bin/sleep', '{marker}'], start_new_session=True)"
            );
            let mut job = Box::pin(rig.run(rig.job(&code)));
            let child = tokio::select! { child = eventually(|| marked(&marker).pop()) => child, exit = &mut job => panic!("{exit:?}") };
            let membership = fs::read_to_string(child.join("cgroup")).unwrap();
            let cgroup =
                membership.lines().find_map(|line| line.rfind("/tollbox-").map(|start| &line[start + 1..])).unwrap();
            assert!(cgroups_named(cgroup) > 0);
            if !hang_up {
                let pid = child.file_name().unwrap().to_str().unwrap().parse().unwrap();
                rustix::process::kill_process(
                    rustix::process::Pid::from_raw(pid).unwrap(),
                    rustix::process::Signal::KILL,
                )
                .unwrap();
                assert_eq!((&mut job).await.ending, Ending::Code(0));
                assert_eq!(marked(&marker), [] as [&Path; 0]);
            }
            drop(job);
            eventually(|| (marked(&marker).is_empty() && cgroups_named(cgroup) == 0).then_some(())).await;
        }
    }
    assert_eq!(fs::read_to_string("/proc/self/mountinfo").unwrap(), mounts);
}

#[tokio::test]
async fn wall_time_is_limited_even_if_signals_are_ignored() {
    let code = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(600)";
    assert_hits(Limit::WallTime, Limits { wall_time: Duration::from_millis(500), ..LIMITS }, code).await;
}

#[tokio::test]
async fn cpu_time_is_limited_for_all_processes_together() {
    let code = "while True:\n  if os.fork() == 0: sum(range(10**6)); os._exit(0)\n  os.wait()";
    for exit in assert_hits(Limit::CpuTime, Limits { cpu_time: Duration::from_millis(400), ..LIMITS }, code).await {
        assert!(exit.cpu_time > Duration::from_millis(400));
    }
}

#[tokio::test]
async fn memory_is_limited_and_address_space_is_not() {
    assert_hits(Limit::Memory, LIMITS, "data = b'a' * (200 << 20)").await;
    assert_prints("import mmap; print(len(mmap.mmap(-1, 1 << 30)))", "1073741824").await;
}

#[tokio::test]
async fn tasks_are_limited() {
    let code = "for count in range(1, 99):\n  print(count, flush=True)\n  if os.fork() == 0: time.sleep(600)";
    for exit in assert_hits(Limit::Tasks, LIMITS, code).await {
        assert!(exit.stdout.into_text().ends_with("\n16\n"));
    }
}

#[tokio::test]
async fn files_are_limited_in_size_and_number() {
    assert_hits(
        Limit::Files,
        LIMITS,
        "for path in ('a', '/tmp/a', '/dev/shm/a'): open(path, 'wb').write(bytes(3 << 20))",
    )
    .await;
    assert_hits(Limit::Files, LIMITS, "for count in range(101): open(str(count), 'w')").await;
}

#[tokio::test]
async fn output_is_limited_and_its_ends_are_kept() {
    for exit in assert_hits(Limit::Output, LIMITS, "print('first')\nwhile True: print('y' * 999)").await {
        assert!(exit.stdout.is_truncated());
        let text = exit.stdout.into_text();
        assert!(text.starts_with("first\n") && text.len() == LIMITS.output_kept);
    }
}

#[tokio::test]
async fn input_arrives_whole_and_a_signal_ends_the_job() {
    for rig in rigs().await {
        let job =
            rig.job("print(len(open('/dev/stdin', 'rb').read()), flush=True); os.kill(os.getpid(), signal.SIGTERM)");
        let exit = rig.run(Job { stdin: vec![0; 300_000].into(), ..job }).await;
        assert_eq!((exit.ending, &*exit.stdout.into_text()), (Ending::Signal(libc::SIGTERM), "300000\n"));
    }
}

#[tokio::test]
async fn only_regular_files_come_back() {
    let code = "open('kept.out', 'w').write('x'); os.chmod('kept.out', 0); os.mkfifo('pipe.out')
os.symlink('/etc/passwd', 'link.out'); os.symlink('/etc', 'folder')";
    for rig in rigs().await {
        let collect = vec![Wanted { patterns: vec!["*.out".into(), "folder/*".into()], bytes: 1 << 20 }];
        let exit = rig.run(Job { collect: collect.clone(), ..rig.job(code) }).await;
        assert_eq!(exit.collected[0].files, [File::new("kept.out", "x")]);
        let sparse = rig.run(Job { collect, ..rig.job("open('big.out', 'w').truncate(1 << 40)") }).await;
        assert!(sparse.collected[0].is_partial && sparse.collected[0].files.is_empty());
    }
}
