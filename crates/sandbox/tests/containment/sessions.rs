//! What only a session has. The tests of what a job can see and touch run in sessions too.

use std::net::TcpListener;
use std::process;

use tollbox_sandbox::{Command, Ending, FileOperation, Host, Session, SessionProcess, Wiring};

use crate::fixture::{
    Fixture, attempts, cgroup_name, cgroups_named, eventually, marked, printed_in_session, session_fixtures, spawn_in,
};

const TERMINAL: Wiring = Wiring::Terminal { columns: 80, rows: 24 };

async fn fixtures() -> [Fixture; 2] {
    session_fixtures(Host::open(false).unwrap()).await
}

async fn prints(session: &Session, code: &str) -> String {
    printed_in_session(spawn_in(session, code, Wiring::Pipes).await).await
}

/// Returns once `code` has run, in a process that then waits.
async fn holding(fixture: &Fixture, code: &str) -> (Session, SessionProcess) {
    let (session, mut process) = fixture.session(&format!("{code}\nos.write(1, b'!'); time.sleep(600)")).await;
    assert_eq!(process.outputs.next().await.unwrap().1, "!");
    (session, process)
}

#[tokio::test]
async fn a_sessions_processes_share_its_limits() {
    for fixture in fixtures().await {
        let (session, holder) = holding(&fixture, "held = b'x' * (90 << 20)").await;
        let forks = "n = 0\ntry:\n  while n < 99: os.fork() or (os.close(1), os.close(2), time.sleep(600)); n += 1\nexcept OSError: pass";
        // Each fits alone. The kernel kills the larger, and at times the other too, before the first's pages are free.
        let second = spawn_in(&session, "b'x' * (50 << 20)", Wiring::Pipes).await;
        let kills = if second.handle.wait().await.unwrap() == Ending::Code(0) { 1 } else { 2 };
        assert_eq!(session.usage().oom_kills, kills);
        assert_eq!(holder.handle.wait().await.unwrap(), Ending::Signal(9));
        assert_eq!(prints(&session, &format!("{forks}\nprint(n)")).await, "15");
    }
}

#[tokio::test]
async fn all_sessions_share_one_memory_limit() {
    let host = Host::open(false).unwrap();
    host.limit_sessions(150 << 20);
    let [cold, warm] = session_fixtures(host.clone()).await;
    let (first, holder) = holding(&warm, "held = b'x' * (100 << 20)").await;
    // The kernel adds up its counters a moment later.
    eventually(|| (host.session_memory_bytes() > 100 << 20).then_some(())).await;
    let _second = cold.session("held = b'x' * (60 << 20); time.sleep(600)").await;
    eventually(|| (first.usage().oom_kills == 1).then_some(())).await;
    assert_eq!(holder.handle.wait().await.unwrap(), Ending::Signal(9));
}

#[tokio::test]
async fn a_session_cannot_reach_the_servers_binary() {
    for fixture in fixtures().await {
        let (session, _first) = holding(&fixture, "").await;
        // It is a copy of init that never executes anything, and waits for its input.
        let watch = FileOperation::Watch { path: ".".into(), is_recursive: false };
        let tool = session.operate_on_files(watch).await.unwrap();
        let ways = ["exe", "mem"].map(|name| format!("open('/proc/{}/{name}')", tool.pid));
        let errors = prints(&session, &attempts(&ways.each_ref().map(String::as_str))).await;
        assert!(!errors.contains("allowed"), "{errors}");

        let mut reader = session.operate_on_files(FileOperation::Read("/proc/self/exe".into())).await.unwrap();
        assert!(reader.outputs.file_reply().await.unwrap().is_err());
        let argv = ["/proc/self/exe", "-c", "echo shell"].map(String::from).into();
        let itself = session.spawn(Command { argv, ..Command::default() }, "/".into(), Wiring::Pipes).await.unwrap();
        assert_eq!(printed_in_session(itself).await, "shell");
    }
}

#[tokio::test]
async fn a_sessions_ports_terminals_and_files_are_its_own() {
    let (hosts, [cold, warm]) = (TcpListener::bind("127.0.0.1:0").unwrap(), fixtures().await);
    let serve = "open('/tmp/canary', 'w'); own = socket.create_server(('127.0.0.1', 8000))";
    let ((one, _server), (other, _idle)) = (holding(&warm, serve).await, holding(&cold, "").await);
    let _terminal = spawn_in(&one, "time.sleep(600)", TERMINAL).await;
    assert!(one.connect(8000).await.is_ok() && other.connect(8000).await.is_err());
    assert!(one.connect(hosts.local_addr().unwrap().port()).await.is_err());

    let look = "print(os.listdir('/tmp'), sorted(os.listdir('/dev/pts')), sum(map(str.isdigit, os.listdir('/proc'))))";
    assert_eq!(prints(&one, look).await, "['canary'] ['0', 'ptmx'] 3");
    assert_eq!(prints(&other, look).await, "[] ['ptmx'] 2");
    assert_eq!(prints(&other, &attempts(&["open('/dev/tty')"])).await, "ENXIO");
    let count =
        "held = []\ntry:\n  while len(held) < 99: held.append(os.openpty())\nexcept OSError: pass\nprint(len(held))";
    assert_eq!(prints(&other, count).await, "16");
}

#[tokio::test]
async fn what_a_process_leaves_running_lasts_as_long_as_its_session() {
    let marker = format!("600.9{}", process::id());
    let daemon = format!("subprocess.Popen(['/bin/sleep', '{marker}'], stdout=-3, stderr=-3)");
    for fixture in fixtures().await {
        let (session, process) = fixture.session(&daemon).await;
        printed_in_session(process).await;
        assert_eq!(
            prints(&session, "print(sum(map(str.isdigit, os.listdir('/proc'))), os.nice(0) >= 10)").await,
            "2 True"
        );
        let cgroup = cgroup_name(&marked(&marker)[0]);
        assert!(cgroup.contains("/sessions/"), "{cgroup}");
        drop(session);
        eventually(|| (marked(&marker).is_empty() && cgroups_named(&cgroup).is_empty()).then_some(())).await;
    }
}
