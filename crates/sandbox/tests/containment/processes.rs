//! A sandbox that holds more than one process.

use std::time::Duration;
use std::{fs, process};

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tollbox_sandbox::{Command, Ending, File, Launch, Limit, Limits, Wanted};

use crate::fixture::{LIMITS, eventually, fixtures, marked, printed, spawn};

/// Code that leaves a process outside its own process group, holding its streams open.
fn leave_daemon(marker: &str) -> String {
    format!("subprocess.Popen(['/bin/sleep', '{marker}'], start_new_session=True)")
}

#[tokio::test]
async fn processes_in_turn_share_files_and_each_has_its_own_limits() {
    for fixture in fixtures().await {
        let mut sandbox = fixture.sandbox().await;
        let first = fixture.spawn_main(&mut sandbox, "data = b'a' * (60 << 20); open('log', 'w').write('first')").await;
        assert!(first.wait().await.unwrap().peak_memory_bytes > 60 << 20);

        let tight = Limits { memory_bytes: 40 << 20, ..LIMITS };
        let second = spawn(&mut sandbox, "data = b'a' * (60 << 20)", tight).await.wait().await.unwrap();
        assert_eq!(second.limit, Some(Limit::Memory));

        assert!(sandbox.put_files(vec![File::new("in/put", ", third")]).await.unwrap());
        let third = spawn(&mut sandbox, "open('log', 'a').write(open('in/put').read())", LIMITS).await;
        // Asked while the process runs, and answered when it has ended.
        let collected = sandbox.read_files(vec![Wanted::new(vec!["log".into()], 99)]).await.unwrap();
        assert_eq!(collected[0].files, [File::new("log", "first, third")]);
        assert_eq!(third.wait().await.unwrap().limit, None);
    }
}

#[tokio::test]
async fn a_later_process_is_sealed_like_the_first() {
    let code = "lines = open('/proc/self/status').read().splitlines()
print([line for line in lines if line.startswith(('Cap', 'NoNewPrivs', 'Seccomp', 'SigBlk', 'Uid'))])
print(os.listdir('/proc/self/fd'), sorted(os.environ), open('/proc/self/limits').read())
print(ctypes.CDLL(None, use_errno=True).umount2(b'/box', 2), errno.errorcode[ctypes.get_errno()])";
    for fixture in fixtures().await {
        let mut sandbox = fixture.sandbox().await;
        let first = printed(fixture.spawn_main(&mut sandbox, code).await.wait().await.unwrap());
        assert!(first.contains(r"SigBlk:\t0000000000000000") && first.ends_with("-1 EPERM"), "{first}");
        assert_eq!(printed(spawn(&mut sandbox, code, LIMITS).await.wait().await.unwrap()), first);
        sandbox.reset().await.unwrap();
        assert_eq!(printed(fixture.spawn_main(&mut sandbox, code).await.wait().await.unwrap()), first);
    }
}

#[tokio::test]
async fn two_processes_run_at_once_and_a_limit_stops_only_one() {
    let marker = format!("600.3{}", process::id());
    for fixture in fixtures().await {
        let mut sandbox = fixture.sandbox().await;
        let echo =
            "signal.signal(signal.SIGTERM, lambda *_: os._exit(7))\nwhile True: print(input().upper(), flush=True)";
        let mut echo = fixture.spawn_main(&mut sandbox, echo).await;
        let (mut stdin, signaller, (sender, mut output)) =
            (echo.take_stdin().unwrap(), echo.signaller(), mpsc::channel(1));
        echo.stream_output(sender);
        let beside_it = async {
            stdin.write_all(b"before\n").await.unwrap();
            assert_eq!(output.recv().await.unwrap().1, "BEFORE\n");
            let short = Limits { wall_time: Duration::from_millis(300), ..LIMITS };
            let late = spawn(&mut sandbox, "time.sleep(600)", short).await.wait().await.unwrap();
            assert_eq!(late.limit, Some(Limit::WallTime));
            let leaver = spawn(&mut sandbox, &format!("{}; print('left')", leave_daemon(&marker)), LIMITS).await;
            assert_eq!(printed(leaver.wait().await.unwrap()), "left");
            eventually(|| marked(&marker).pop()).await;

            stdin.write_all(b"after\n").await.unwrap();
            assert_eq!(output.recv().await.unwrap().1, "AFTER\n");
            signaller.signal(libc::SIGTERM).await;
        };
        let (exit, ()) = tokio::join!(echo.wait(), beside_it);
        assert_eq!(exit.unwrap().ending, Ending::Code(7));
        assert!(marked(&marker).is_empty());
    }
}

#[tokio::test]
async fn dropping_a_process_kills_it_and_spares_the_sandbox() {
    let (marker, [fixture, ..]) = (format!("600.4{}", process::id()), fixtures().await);
    let mut sandbox = fixture.sandbox().await;
    let mut reader = spawn(&mut sandbox, "print(input())", LIMITS).await;
    let sleeper = spawn(&mut sandbox, &format!("subprocess.run(['/bin/sleep', '{marker}'])"), LIMITS).await;
    // The marker is among the arguments of Python, and of its child.
    eventually(|| (marked(&marker).len() == 2).then_some(())).await;
    drop(sleeper);
    eventually(|| marked(&marker).is_empty().then_some(())).await;
    reader.take_stdin().unwrap().write_all(b"alive\n").await.unwrap();
    assert_eq!(printed(reader.wait().await.unwrap()), "alive");
}

#[tokio::test]
async fn a_reset_leaves_no_trace() {
    let marker = format!("600.5{}", process::id());
    let code = format!(
        "libc, paths = ctypes.CDLL(None), [f'{{top}}/mark' for top in ('/box', '/tmp', '/home/sandbox', '/dev/shm')]
traces = [*map(os.path.exists, paths), libc.shmget(7, 1, 0) >= 0, libc.mq_open(b'/mark', 0) >= 0,
  len(open('/proc/self/net/tcp').readlines()) > 1, os.stat('/box').st_mode & 0o777 != 0o755]
for path in paths: open(path, 'wb').write(bytes(3 << 19))
os.chmod('/box', 0o700)
assert libc.shmget(7, 1, 0o1600) >= 0 and libc.mq_open(b'/mark', os.O_CREAT, 0o600, 0) >= 0
server = socket.create_server(('127.0.0.1', 8000)); socket.create_connection(server.getsockname()); server.accept()
{}; os.write(1, str(any(traces)).encode()); time.sleep(600)",
        leave_daemon(&marker)
    );
    for fixture in fixtures().await {
        let mut sandbox = fixture.sandbox().await;
        for _ in 0..3 {
            let (mut process, (sender, mut output)) = (fixture.spawn_main(&mut sandbox, &code).await, mpsc::channel(1));
            process.stream_output(sender);
            let reset = async {
                assert_eq!(output.recv().await.unwrap().1, "False");
                eventually(|| marked(&marker).pop()).await;
                sandbox.reset().await.unwrap();
                assert!(marked(&marker).is_empty());
            };
            assert_eq!(tokio::join!(process.wait(), reset).0.unwrap().ending, Ending::Signal(libc::SIGKILL));
        }
    }
}

#[tokio::test]
async fn a_template_does_not_fork_beside_a_running_process() {
    let [_, fixture, _] = fixtures().await;
    let mut sandbox = fixture.sandbox().await;
    let _running = fixture.spawn_main(&mut sandbox, "time.sleep(600)").await;
    let refusal = sandbox.spawn(Launch::Resume(Vec::new()), LIMITS).await.err().expect("it forked");
    assert!(refusal.to_string().contains("another process is running"), "{refusal}");
}

#[tokio::test]
async fn the_init_of_a_one_shot_job_keeps_one_capability() {
    let (marker, [fixture, ..]) = (format!("600.6{}", process::id()), fixtures().await);
    let mut job = Box::pin(fixture.run(fixture.job(&format!("os.execv('/bin/sleep', ['sleep', '{marker}'])"))));
    let found =
        tokio::select! { found = eventually(|| marked(&marker).pop()) => found, exit = &mut job => panic!("{exit:?}") };
    let status = fs::read_to_string(found.join("status")).unwrap();
    let init = status.lines().find_map(|line| line.strip_prefix("PPid:\t")).unwrap();
    // CAP_DAC_READ_SEARCH.
    assert!(fs::read_to_string(format!("/proc/{init}/status")).unwrap().contains("CapPrm:\t0000000000000004"));
}

#[tokio::test]
async fn a_process_that_stops_its_neighbours_cannot_outlive_the_sandbox() {
    let (marker, [fixture, ..]) = (format!("600.7{}", process::id()), fixtures().await);
    let mut sandbox = fixture.sandbox().await;
    let code = format!(
        "end = time.time() + 100 # {marker}
while time.time() < end: ctypes.CDLL(None).kill(-1, signal.SIGSTOP)"
    );
    let _stopper = spawn(&mut sandbox, &code, LIMITS).await;
    let command = Command { argv: vec!["/bin/true".into()], ..Command::default() };
    // Sooner or later a new process is stopped while init waits for it to be sealed.
    while sandbox.spawn(Launch::Command(command.clone()), LIMITS).await.is_ok() {}
    drop(sandbox);
    // `eventually` would outlast the process.
    tokio::time::timeout(Duration::from_secs(20), eventually(|| marked(&marker).is_empty().then_some(())))
        .await
        .unwrap();
}
