//! Many jobs, one in twenty misbehaving: every answer is right, and nothing is left behind.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use crate::server::Server;
use crate::soak::Soak;
use crate::{census, jobs};

const CALLERS: usize = 8;
/// Pools are back at their resting depth by then.
const REST: Duration = Duration::from_secs(33);
/// And those that are not kept filled are empty.
pub const IDLE: Duration = Duration::from_secs(315);

pub async fn run(soak: &Soak) {
    // Small limits are reached sooner, and a small cache is full by the end of the warm-up.
    let flags = ["--max-tasks=32", "--max-disk-mb=8", "--max-files=200", "--build-cache-mb=1"];
    let server = Server::start(soak, &flags);
    let (pid, warm_up) = (server.0.pid(), (soak.jobs / 20).max(jobs::CYCLE));
    sleep(Duration::from_secs(3)).await;
    let at_start = census::counts(pid);
    let early = send(&server, 0..warm_up).await;
    sleep(REST).await;
    let (counts, memory, started) = (census::counts(pid), census::memory_mib(pid), Instant::now());
    let [failures, wrong] = send(&server, warm_up..warm_up + soak.jobs).await;
    let seconds = started.elapsed().as_secs();
    sleep(REST).await;
    let (counts_after, memory_after) = (census::counts(pid), census::memory_mib(pid));

    let [failures, wrong] = [failures + early[0], wrong + early[1]];
    let what = format!("{} mixed jobs, 5% misbehaving, after {warm_up} to warm up", soak.jobs);
    soak.fact(&what, format!("{failures} errors and {wrong} wrong answers, in {seconds} s"), failures + wrong == 0);
    let found = format!("{memory:.1} MiB after the warm-up; {memory_after:.1} MiB after all");
    soak.figure("Memory at rest, within 10%", found, memory_after <= memory * 1.1);
    // In a long run, a pool that only the warm-up needed has emptied since.
    let (rule, holds) = match soak.short {
        true => ("equal", counts_after == counts),
        false => ("no higher", counts_after.is_within(counts)),
    };
    let found = format!("{counts} after the warm-up; {counts_after} after all");
    soak.fact(&format!("Descriptors, mounts, cgroups and processes at rest, {rule}"), found, holds);
    if !soak.short {
        sleep(IDLE - REST).await;
        let at_end = census::counts(pid);
        let found = format!("{at_start} before the first job; {at_end} at the end");
        soak.fact("The same once idle pools have emptied, equal", found, at_end == at_start);
    }
}

/// Counts the answers that were not a 200, and those that were wrong.
async fn send(server: &Server, numbers: Range<usize>) -> [usize; 2] {
    let (callers, faults) = ([1, 2, 3].map(|number| server.caller(number)), [Cell::new(0), Cell::new(0)]);
    let one = async |number: usize| {
        let job = jobs::numbered(number);
        let reply = callers[number % callers.len()].post(job.path, &job.body);
        if job.hangs_up {
            return drop(timeout(Duration::from_millis(60), reply).await);
        }
        let reply = reply.await;
        let holds = |(pointer, value): (&String, _)| reply.body.pointer(pointer) == Some(value);
        if reply.status != 200 || !job.expected.as_object().unwrap().iter().all(holds) {
            eprintln!("job {number}, {}, should give {}: {:.999}", job.body, job.expected, reply.body.to_string());
            faults[usize::from(reply.status == 200)].update(|count| count + 1);
        }
    };
    stream::iter(numbers).for_each_concurrent(CALLERS, one).await;
    faults.map(Cell::into_inner)
}
