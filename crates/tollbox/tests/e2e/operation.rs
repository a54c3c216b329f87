//! The server as a process: its queue, what it keeps from jobs, and what it leaves behind.

use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Server, assert_has, eventually, shared, tollbox};

fn processes() -> impl Iterator<Item = PathBuf> {
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path())
}

fn is_sleeping(marker: &str) -> bool {
    processes().any(|process| {
        fs::read(process.join("cmdline")).is_ok_and(|line| line == format!("sleep\0{marker}\0").as_bytes())
    })
}

fn children(parent: u32) -> Vec<u32> {
    let is_child = |path: &PathBuf| {
        fs::read_to_string(path.join("status")).is_ok_and(|status| status.contains(&format!("\nPPid:\t{parent}\n")))
    };
    processes().filter(is_child).filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
}

fn cgroups_of(server: u32) -> usize {
    let all = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().filter_entry(|entry| entry.file_type().is_dir());
    all.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(&format!("tollbox-{server}-"))).count()
}

/// Starts a long job, which lasts while the connection is held.
fn occupy(server: &Server) -> (TcpStream, String) {
    let marker = format!("59.{}", server.process.id());
    let body =
        json!({ "language": "bash", "code": format!("sleep {marker}"), "limits": { "timeoutMs": 60000 } }).to_string();
    let mut connection = TcpStream::connect(&server.url["http://".len()..]).unwrap();
    write!(
        connection,
        "POST /api/code/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    eventually(|| is_sleeping(&marker));
    (connection, marker)
}

#[test]
fn a_full_queue_refuses_and_a_hang_up_frees_the_slot() {
    let server = Server::start(&["--slots", "1", "--queue", "1"]);
    let (connection, marker) = occupy(&server);
    let body = json!({ "language": "bash", "code": "echo ran" }).to_string();
    let mut replies = thread::scope(|scope| {
        let callers = [(); 2].map(|()| scope.spawn(|| server.send("POST", "/api/code/execute", body.as_bytes())));
        eventually(|| callers.iter().any(|caller| caller.is_finished()));
        assert!(is_sleeping(&marker));
        drop(connection);
        callers.map(|caller| caller.join().unwrap())
    });
    replies.sort_by_key(|reply| reply.status());
    assert_has(replies[0].body(), json!({ "stdout": "ran\n" }));
    assert_has(replies[1].body(), json!({ "code": "overloaded" }));
    assert!(replies[1].status() == 503 && replies[1].headers().contains_key("retry-after"));
    eventually(|| !is_sleeping(&marker));
}

#[test]
fn a_job_sees_neither_the_servers_environment_nor_its_home() {
    shared();
    let mut command = tollbox();
    command.arg("serve").env("CANARY", "canary-value");
    let server = Server::of(command);
    let code = "import glob, os\nprint(os.environ, [open(path).read() for path in glob.glob('/proc/*/environ')])";
    for answer in [server.execute("python", code), server.execute("bash", "env; cat /proc/*/environ")] {
        assert_has(&answer, json!({ "status": "ok", "stdout": "~/home/sandbox" }));
        assert!(!answer.to_string().contains("canary-value"));
    }
    let canary = tempfile::NamedTempFile::new_in(std::env::home_dir().unwrap()).unwrap();
    let answer = server.execute("python", &format!("open({:?})", canary.path()));
    assert_has(&answer, json!({ "stderr": "~FileNotFoundError" }));
}

#[test]
fn a_stopped_server_leaves_nothing_behind() {
    let server = Server::start(&[]);
    let pid = server.process.id();
    assert_has(&server.execute("python", "print(1)"), json!({ "status": "ok" }));
    let keepers = children(pid);
    assert!(!keepers.is_empty() && cgroups_of(pid) > 0);
    drop(server);
    assert_eq!(cgroups_of(pid), 0);
    assert!(keepers.iter().all(|keeper| fs::metadata(format!("/proc/{keeper}")).is_err()));
}

#[test]
fn jobs_die_with_the_server_and_the_next_start_clears_up() {
    let mut server = Server::start(&[]);
    let (_connection, marker) = occupy(&server);
    server.signal(Signal::KILL);
    server.process.wait().unwrap();
    eventually(|| !is_sleeping(&marker));
    eventually(|| {
        tollbox().args(["languages", "list"]).output().unwrap().status.success() && cgroups_of(server.process.id()) == 0
    });
}

#[test]
fn a_killed_keeper_is_replaced() {
    let server = Server::start(&[]);
    assert_has(&server.execute("python", "print(1)"), json!({ "stdout": "1\n" }));
    let keepers: Vec<_> = children(server.process.id()).into_iter().flat_map(children).collect();
    keepers.iter().for_each(|&keeper| kill_process(Pid::from_raw(keeper as i32).unwrap(), Signal::KILL).unwrap());
    eventually(|| keepers.iter().all(|keeper| fs::metadata(format!("/proc/{keeper}")).is_err()));
    assert_has(&server.execute("python", "print(2)"), json!({ "stdout": "2\n" }));
}
