//! What a job can use up.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, process};

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tollbox_sandbox::{Ending, Error, File, Job, Limit, Limits, Wanted};

use crate::fixture::{LIMITS, assert_hits, assert_prints, cgroup_name, cgroups_named, fixtures, marked, spawn};

#[tokio::test]
async fn wall_time_is_limited_even_if_signals_are_ignored() {
    let code =
        "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(20); print('woke', flush=True)";
    for exit in assert_hits(Limit::WallTime, Limits { wall_time: Duration::from_millis(500), ..LIMITS }, code).await {
        assert_eq!(exit.stdout.into_text(), "");
    }
}

#[tokio::test]
async fn cpu_time_is_limited_for_all_processes_together() {
    let code = "while sum(os.times()[2:4]) < 3:\n  if os.fork() == 0: sum(range(10**6)); os._exit(0)\n  os.wait()";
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
async fn a_job_is_not_blamed_when_the_host_runs_out_of_memory() {
    let (marker, [fixture, ..]) = (&format!("600.8{}", process::id()), fixtures().await);
    let run = async |first_step: &str, memory_bytes| {
        let mut sandbox = fixture.sandbox().await;
        let code = format!("{first_step}; print(flush=True); input(); data = b'a' * (100 << 20) # {marker}");
        let mut process = spawn(&mut sandbox, &code, Limits { memory_bytes, ..LIMITS }).await;
        let (mut stdin, (sender, mut output)) = (process.take_stdin().unwrap(), mpsc::channel(1));
        process.stream_output(sender);
        // The fixture's own cgroup tree stands for a host, whose free memory falls to 64 MiB after the first step.
        let shrink_host = async move {
            output.recv().await.unwrap();
            let cgroups = cgroups_named(&cgroup_name(&marked(marker).pop().unwrap()));
            let files = |cgroup: &PathBuf| ["memory.limit_in_bytes", "memory.max"].map(|it| cgroup.with_file_name(it));
            let file = cgroups.iter().flat_map(files).find(|file| file.exists()).unwrap();
            fs::write(&file, "64M").unwrap();
            stdin.write_all(b"\n").await.unwrap();
            file
        };
        let (exit, file) = tokio::join!(process.wait(), shrink_host);
        fs::write(file, "1G").unwrap();
        exit
    };
    assert!(matches!(run("pass", 128 << 20).await, Err(Error::HostOutOfMemory)));
    // Reading fills the job's own limit with page cache, which the kernel takes back and kills nothing for.
    fs::File::create(fixture.shared.path().join("large")).unwrap().set_len(160 << 20).unwrap();
    let read = "file = open('/shared/large', 'rb'); all(iter(lambda: file.read(1 << 20), b''))";
    assert!(matches!(run(read, 128 << 20).await, Err(Error::HostOutOfMemory)));
    assert_eq!(run("pass", 32 << 20).await.unwrap().limit, Some(Limit::Memory));
}

#[tokio::test]
async fn the_oom_killer_takes_a_job_before_the_server() {
    assert_prints("print(open('/proc/self/oom_score_adj').read())", "1000").await;
}

#[tokio::test]
async fn tasks_are_limited() {
    let code = "for count in range(1, 99):\n  print(count, flush=True)\n  if os.fork() == 0: time.sleep(600)";
    for exit in assert_hits(Limit::Tasks, LIMITS, code).await {
        assert!(exit.stdout.into_text().ends_with("\n16\n"));
    }
    let threads = "import _thread\nfor _ in range(99): _thread.start_new_thread(time.sleep, (600,))";
    assert_hits(Limit::Tasks, LIMITS, threads).await;
}

#[tokio::test]
async fn queued_signals_are_limited_so_that_other_jobs_have_theirs() {
    let code = "signal.pthread_sigmask(signal.SIG_BLOCK, [40]); queue = ctypes.CDLL(None).sigqueue
print(sum(queue(os.getpid(), 40, 0) == 0 for _ in range(2000)))";
    assert_prints(code, "1024").await;
}

#[tokio::test]
async fn socket_buffers_are_limited() {
    let code = "listener, pairs, held = socket.create_server(('127.0.0.1', 0)), [], 0
for _ in range(200):
  sender = socket.create_connection(listener.getsockname()); pairs += [sender, listener.accept()]
  sender.setblocking(False)
  try:
    while held < 200 << 20: held += sender.send(bytes(1 << 20))
  except BlockingIOError: pass
print(held < 200 << 20)";
    for fixture in fixtures().await {
        // On v2 they count as its memory.
        let exit = fixture.run(fixture.job(code)).await;
        assert!(exit.limit == Some(Limit::Memory) || exit.stdout.into_text() == "True\n");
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
    for exit in
        assert_hits(Limit::Output, LIMITS, "print('first')\nfor _ in range(9999): print('y' * 999)\ntime.sleep(5)")
            .await
    {
        assert!(exit.stdout.is_truncated());
        let text = exit.stdout.into_text();
        assert!(text.starts_with("first\n") && text.len() == LIMITS.output_kept);
    }
}

#[tokio::test]
async fn input_arrives_whole_and_a_signal_ends_the_job() {
    for fixture in fixtures().await {
        let job = fixture
            .job("print(len(open('/dev/stdin', 'rb').read()), flush=True); os.kill(os.getpid(), signal.SIGTERM)");
        let exit = fixture.run(Job { stdin: vec![0; 300_000].into(), ..job }).await;
        assert_eq!((exit.ending, &*exit.stdout.into_text()), (Ending::Signal(libc::SIGTERM), "300000\n"));
    }
}

#[tokio::test]
async fn only_regular_files_come_back() {
    let code = "open('kept.out', 'w').write('x'); os.chmod('kept.out', 0); os.mkfifo('pipe.out')
os.symlink('/etc/passwd', 'link.out'); os.symlink('/etc', 'directory')";
    for fixture in fixtures().await {
        let collect = vec![Wanted::new(vec!["*.out".into(), "directory/*".into()], 1 << 20)];
        let (_, collected) = fixture.run_and_collect(Job { collect: collect.clone(), ..fixture.job(code) }).await;
        assert_eq!(collected[0].files, [File::new("kept.out", "x")]);
        let (_, sparse) =
            fixture.run_and_collect(Job { collect, ..fixture.job("open('big.out', 'w').truncate(64 << 20)") }).await;
        assert!(sparse[0].is_partial && sparse[0].files.is_empty());
    }
}

#[tokio::test]
async fn placing_and_collecting_files_is_off_the_programs_clock() {
    // Init searches the sandbox once for each request, which for this many takes far longer than the program may.
    let search = |index| Wanted::new(vec![format!("**/*[a-z]*{index}*.out"), "a.out".into()], 1 << 10);
    let limits = Limits { wall_time: Duration::from_secs(1), ..LIMITS };
    let [_, fixture, _] = fixtures().await;
    for count in (10..).map(|exponent| 1 << exponent) {
        let job = Job { limits, collect: (0..count).map(search).collect(), ..fixture.job("open('a.out', 'w')") };
        let started = Instant::now();
        let (exit, collected) = fixture.run_and_collect(job).await;
        assert_eq!((exit.limit, exit.ending, collected.len()), (None, Ending::Code(0), count));
        assert!(exit.wall_time < limits.wall_time);
        if started.elapsed() > 2 * limits.wall_time {
            break;
        }
    }
}

#[tokio::test]
async fn a_job_whose_files_do_not_fit_never_runs() {
    for fixture in fixtures().await {
        let mut job = fixture.job("print('ran')");
        job.files.push(File::new("large", vec![0; 9 << 20]));
        let exit = fixture.run(job).await;
        assert_eq!((exit.limit, exit.ending), (Some(Limit::Files), Ending::Signal(libc::SIGXFSZ)));
        assert_eq!(exit.stdout.into_text(), "");
    }
}
