//! What a job can see and touch.

use std::collections::HashSet;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::{fs, process};

use tollbox_sandbox::{Content, Ending, Host, Job, ReadOnlyFolder};

use crate::fixture::{
    assert_jobs_print, assert_prints, attempts, cgroup_name, cgroups_named, eventually, fixtures, marked, printed,
    prints_in_sessions,
};

#[tokio::test]
async fn a_job_cannot_read_a_canary_file() {
    let canary = tempfile::NamedTempFile::new().unwrap();
    canary.as_file().set_permissions(fs::Permissions::from_mode(0o644)).unwrap();
    let open = |root| format!("open('{root}{}')", canary.path().display());
    // On the host it lies beside the directory that is mounted at /shared.
    let beside = |directory| format!("open('{directory}/{}')", canary.path().file_name().unwrap().display());
    let ways = [open(""), open("/proc/1/root"), open("/proc/self/root/../.."), beside("/shared/.."), beside("/shared")];
    let code = attempts(&ways.each_ref().map(String::as_str));
    let mut outputs = prints_in_sessions(&code).await;
    for fixture in fixtures().await {
        outputs.push(fixture.prints(&code).await);
    }
    for errors in outputs {
        // The hidden /proc/1 gives EPERM for as long as the kernel remembers that init looked there.
        assert_eq!(errors.replacen("ENOENT\nEPERM", "ENOENT\nENOENT", 1), "ENOENT\n".repeat(5).trim_end());
    }
}

#[tokio::test]
async fn a_job_has_only_its_own_environment_and_streams() {
    assert!(std::env::vars().count() > 1);
    // As a careless library might leave one.
    let canary = tempfile::tempfile().unwrap();
    rustix::io::fcntl_setfd(&canary, rustix::io::FdFlags::empty()).unwrap();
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
async fn jobs_side_by_side_share_no_namespace_or_cgroup_and_under_root_no_user() {
    let marker = format!("600.1{}", process::id());
    let ([a, b, c], code) = (fixtures().await, format!("os.execv('/bin/sleep', ['sleep', '{marker}'])"));
    let mut jobs = Box::pin(async { tokio::join!(a.run(a.job(&code)), b.run(b.job(&code)), c.run(c.job(&code))) });
    let look = eventually(|| Some(marked(&marker)).filter(|found| found.len() == 3));
    let found = tokio::select! { found = look => found, exits = &mut jobs => panic!("{exits:?}") };

    let processes = [&*found[0], &found[1], &found[2], Path::new("/proc/self")];
    for kind in ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"] {
        let namespaces = processes.map(|process| fs::read_link(process.join("ns").join(kind)).unwrap());
        assert_eq!(HashSet::from(namespaces).len(), 4, "{kind}");
    }
    // With a share of the CPU for each job, one with many processes gets no more than one with few.
    let cpu = processes.map(|process| {
        let cgroups = fs::read_to_string(process.join("cgroup")).unwrap();
        let is_cpu = |line: &&str| line.split([':', ',']).any(|word| word == "cpu") || line.starts_with("0::");
        cgroups.lines().find(is_cpu).unwrap().to_owned()
    });
    assert_eq!(HashSet::from(cpu).len(), 4);
    let users = processes.map(|process| fs::metadata(process).unwrap().uid());
    assert_eq!(HashSet::from(users).len(), if users[3] == 0 { 4 } else { 1 });
    for process in found.iter().filter(|_| users[3] == 0) {
        assert_ne!(fs::metadata(process).unwrap().gid(), 0);
        assert!(fs::read_to_string(process.join("status")).unwrap().lines().any(|line| line.trim() == "Groups:"));
    }

    // It can signal nothing but itself, so its neighbours live on.
    let seen = a.prints("os.kill(1, 9); print(sum(os.path.exists(f'/proc/{pid}') for pid in range(1, 999)))").await;
    assert_eq!((&*seen, marked(&marker).len()), ("1", 3));
}

#[tokio::test]
async fn a_job_has_no_privilege() {
    let code = "status = dict(line.split(':\\t') for line in open('/proc/self/status').read().splitlines() if ':\\t' in line)
print(os.getuid(), {int(status[key], 16) for key in status if key.startswith('Cap')}, status['NoNewPrivs'], status['Seccomp'])
print([name for name in os.listdir('/proc') if name != str(os.getpid())], os.getsid(0) == os.getpid(), sorted(os.listdir('/dev')))";
    let devices = "['fd', 'full', 'null', 'random', 'shm', 'stderr', 'stdin', 'stdout', 'urandom', 'zero']";
    let expected = format!("1000 {{0}} 1 2\n['self', 'thread-self'] True {devices}");
    assert_jobs_print(code, &expected).await;
    let with_terminals =
        expected.replace("'random'", "'ptmx', 'pts', 'random'").replace("'urandom'", "'tty', 'urandom'");
    assert_eq!(prints_in_sessions(code).await, [&*with_terminals; 2]);
}

#[tokio::test]
async fn only_the_scratch_directories_are_writable() {
    let directories = ["/box", "/tmp", "HOME", "/dev/shm", "", "/shared", "/etc", "/dev", "/opt/tollbox"];
    let writes = directories.map(|directory| format!("open('{directory}/canary', 'w')"));
    let code = attempts(&writes.each_ref().map(String::as_str));
    let expected = ["allowed\n".repeat(4), "EROFS\n".repeat(5)].concat();
    assert_jobs_print(&code.replace("HOME", "/home/sandbox"), expected.trim_end()).await;
    assert_eq!(prints_in_sessions(&code.replace("HOME", "/workspace")).await, [expected.trim_end(); 2]);
}

#[tokio::test]
async fn a_shared_input_cannot_be_changed_and_leads_nowhere() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("canary");
    fs::write(&path, "input").and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o666))).unwrap();
    let input = ReadOnlyFolder::mount(Host::open(false).unwrap(), folder.path()).await.unwrap().open("canary").unwrap();
    let changes = attempts(&["open('/dev/stdin', 'r+')", "os.fchmod(0, 0o777)", "os.utime(0)"]);
    let code = format!("print(input(), open('/dev/stdin').read(), os.readlink('/proc/self/fd/0'))\n{changes}");
    // A started runtime gets a sealed copy.
    for fixture in &fixtures().await[..2] {
        let exit = fixture.run(Job { stdin: Content::ReadOnly(input.clone()), ..fixture.job(&code) }).await;
        assert_eq!(printed(exit), "input input /canary\nEROFS\nEROFS\nEROFS");
    }
}

#[tokio::test]
async fn calls_outside_the_allow_list_are_refused() {
    let call = |number: libc::c_long, arguments| format!("call({number}, {arguments})");
    let code = attempts(&[
        &call(libc::SYS_unshare, "0x10000000"),
        &call(libc::SYS_clone, "0x10000011, 0"),
        &call(libc::SYS_prlimit64, "1, 0, 0, 0"),
        &call(libc::SYS_fcntl, "os.open('/shared', 0), 1026, 1"),
        &call(libc::SYS_fcntl, "0, 1024, 0"),
        &call(libc::SYS_ioctl, "1, 0x5423, 0"),
        &call(libc::SYS_inotify_init1, "0"),
        &call(libc::SYS_bpf, "0, 0, 0"),
        &call(libc::SYS_userfaultfd, "1"),
        &call(libc::SYS_clone3, "0, 0"),
        &call(libc::SYS_ptrace, "0"),
        &call(libc::SYS_keyctl, "0, -3, 0"),
        &call(libc::SYS_io_uring_setup, "0, 0"),
        "socket.socket(socket.AF_VSOCK)",
    ]);
    let helper = "def call(*words):\n  if ctypes.CDLL(None, use_errno=True).syscall(*words) < 0: raise OSError(ctypes.get_errno(), '')\n";
    let expected = ["EPERM\n".repeat(6), "ENOSYS\n".repeat(8)].concat();
    assert_prints(&format!("{helper}{code}"), expected.trim_end()).await;
}

#[tokio::test]
async fn sockets_are_filtered_by_family_type_and_protocol() {
    // The filter answers ENOSYS. A kernel that lacks a protocol answers EAFNOSUPPORT, ESOCKTNOSUPPORT or EPROTONOSUPPORT.
    let code = "import itertools
def passes(make, kind):
  try: make(*kind)
  except OSError as error: return error.errno != errno.ENOSYS
  return True
for flags in (0, socket.SOCK_NONBLOCK):
  for make in (socket.socket, socket.socketpair):
    kinds = itertools.product(range(46), range(11), (0, 1, 6, 9, 17, 33, 132, 136, 256, 262))
    print(*(f'{a}/{b}/{c}' for a, b, c in kinds if passes(make, (a, b | flags, c))))";
    let unix = "1/1/0 1/2/0 1/5/0";
    let allowed = format!("{unix} 2/1/0 2/1/6 2/2/0 2/2/17 10/1/0 10/1/6 10/2/0 10/2/17 16/2/0 16/3/0\n{unix}");
    assert_prints(code, &format!("{allowed}\n{allowed}")).await;
}

#[tokio::test]
async fn a_template_serves_as_several_processes_which_end_with_it() {
    let (marker, [fixture, ..]) = (format!("600.0{}", process::id()), fixtures().await);
    let template = fixture.template(&format!("# {marker}")).await.unwrap();
    assert_eq!(marked(&marker).len(), 3);
    drop(template);
    eventually(|| marked(&marker).is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_template_is_confined() {
    let [_, fixture, _] = fixtures().await;
    // 4128 asks to remount a bind mount without its read-only flag.
    let code = "assert ctypes.CDLL(None).mount(None, b'/shared', None, 4128, None) == -1
open('/tmp/cache', 'w').close()";
    let template = fixture.template(code).await.unwrap();
    assert!(template.memory_bytes() > 1 << 20);
    assert_eq!(fixture.prints("print(os.listdir('/tmp'))").await, "[]");
    assert!(fixture.template("held = b'1' * (1100 << 20)").await.is_err());
}

#[tokio::test]
async fn a_template_with_a_second_thread_is_refused() {
    let [fixture, ..] = fixtures().await;
    let refusal = fixture.template("import _thread; _thread.start_new_thread(time.sleep, (600,))").await.err();
    assert!(refusal.expect("it was accepted").to_string().contains("more than one thread"));
    // As Ruby's timer does, this one ends just before the fork.
    fixture.template("import threading; thread = threading.Thread(); thread.start(); thread.join()").await.unwrap();
}

#[cfg(target_arch = "x86_64")]
#[tokio::test]
async fn a_32_bit_call_ends_the_job() {
    // `getpid` through `int 0x80`.
    let code = "import mmap; page = mmap.mmap(-1, 4096, prot=7); page.write(bytes.fromhex('b814000000cd80c3'))
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()";
    for fixture in fixtures().await {
        // The second is a kernel that has no such calls.
        assert!(matches!(fixture.run(fixture.job(code)).await.ending, Ending::Signal(libc::SIGSYS | libc::SIGSEGV)));
    }
}

#[tokio::test]
async fn a_job_sees_nothing_of_the_job_before_it() {
    let code = "paths = [f'{directory}/mark' for directory in ('/box', '/tmp', '/home/sandbox', '/dev/shm')]
print(any(map(os.path.exists, paths)), hasattr(sys, 'mark'), ctypes.CDLL(None).shmget(7, 1, 0) >= 0)
sys.mark = [open(path, 'w') for path in paths]
assert ctypes.CDLL(None).shmget(7, 1, 0o1600) >= 0
os.kill(1, signal.SIGKILL)";
    for fixture in fixtures().await {
        for _ in 0..2 {
            assert_eq!(fixture.prints(code).await, "False False False");
        }
    }
}

#[tokio::test]
async fn a_job_leaves_no_process_mount_or_cgroup_behind() {
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap();
    for (index, fixture) in fixtures().await.into_iter().enumerate() {
        for hang_up in [false, true] {
            let marker = format!("600.2{index}{}{}", u8::from(hang_up), process::id());
            let code = format!(
                "child = subprocess.Popen(['/bin/sleep', '{marker}'], start_new_session=True); child.wait()
os.closerange(0, 3); subprocess.Popen(['/bin/sleep', '{marker}'], start_new_session=True)"
            );
            let mut job = Box::pin(fixture.run(fixture.job(&code)));
            let child = tokio::select! { child = eventually(|| marked(&marker).pop()) => child, exit = &mut job => panic!("{exit:?}") };
            let cgroup = cgroup_name(&child);
            assert!(!cgroups_named(&cgroup).is_empty());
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
            eventually(|| (marked(&marker).is_empty() && cgroups_named(&cgroup).is_empty()).then_some(())).await;
        }
    }
    assert_eq!(fs::read_to_string("/proc/self/mountinfo").unwrap(), mounts);
}
