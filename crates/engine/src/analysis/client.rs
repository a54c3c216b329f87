//! The server's side: starts helper processes, and hands them requests in turn.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use signal_hook::consts::{SIGABRT, SIGSEGV, SIGXCPU};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tollbox_sandbox::frame;

use super::message::{Analysis, HELPER_ARGUMENT, MAX_RESPONSE_BYTES, Request, Response};
use crate::error::{Error, Result, internal};
use crate::queue::{Queue, Slot};

const SHORT_SOURCE_BYTES: usize = 16 << 10;
const SHRINK_AFTER: Duration = Duration::from_secs(20);
const EMPTY_AFTER: Duration = Duration::from_secs(240);

pub struct Analyzer {
    /// Short sources have a queue of their own, so that they never wait for a long parse.
    short: Queue,
    long: Queue,
    /// With the time that each became idle; the latest is last.
    idle: Mutex<Vec<(Instant, Helper)>>,
    max_memory: u64,
}

struct Helper {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

enum Failure {
    /// The request passed a limit, and the kernel ended the helper.
    Limit,
    Lost(io::Error),
}

impl Analyzer {
    /// `max_memory` is for one helper, in bytes.
    pub fn start(cores: usize, max_memory: u64) -> Arc<Self> {
        let (short, long) = (Queue::unbounded(cores), Queue::unbounded(cores.div_ceil(4)));
        let analyzer = Arc::new(Self { short, long, idle: Mutex::default(), max_memory });
        tokio::spawn(stop_idle_helpers(Arc::downgrade(&analyzer)));
        analyzer
    }

    pub async fn analyze(self: &Arc<Self>, request: Request<'_>, caller: &str) -> Result<Analysis> {
        let slot = self.turn(request.source_bytes(), caller).await?;
        let (analyzer, bytes) = (self.clone(), frame(&request).map_err(internal)?);
        // In a task of its own, so that a caller who hangs up does not cost the next one a new helper.
        let exchange = tokio::spawn(async move { (analyzer.exchange(&bytes).await, slot).0 });
        match exchange.await.map_err(internal)? {
            Ok(response) => Ok(postcard::from_bytes::<Response>(&response).map_err(internal)??),
            Err(Failure::Lost(error)) => Err(internal(format_args!("cannot parse the code: {error}"))),
            Err(Failure::Limit) => Err(Error::TooLarge(format!(
                "`{}`: it is too large or too deeply nested to search for functions within the limits on parsing",
                request.sources().map(|(field, _)| field).collect::<Vec<_>>().join("` or `")
            ))),
        }
    }

    async fn turn(&self, source_bytes: usize, caller: &str) -> Result<Slot> {
        if source_bytes <= SHORT_SOURCE_BYTES { &self.short } else { &self.long }.wait(caller).await
    }

    async fn exchange(&self, request: &[u8]) -> Result<Vec<u8>, Failure> {
        let idle = self.idle.lock().pop();
        if let Some((_, helper)) = idle
            && let answered @ (Ok(_) | Err(Failure::Limit)) = self.ask(helper, request).await
        {
            return answered;
        }
        // None was idle, or something outside has killed it.
        self.ask(Helper::spawn(self.max_memory).map_err(Failure::Lost)?, request).await
    }

    async fn ask(&self, mut helper: Helper, request: &[u8]) -> Result<Vec<u8>, Failure> {
        match helper.exchange(request).await {
            Ok(response) => {
                self.idle.lock().push((Instant::now(), helper));
                Ok(response)
            }
            Err(error) => {
                // A helper that is already dying keeps the signal that it died of.
                _ = helper.process.start_kill();
                let signal = helper.process.wait().await.ok().and_then(|status| status.signal());
                Err(if matches!(signal, Some(SIGABRT | SIGSEGV | SIGXCPU)) {
                    Failure::Limit
                } else {
                    Failure::Lost(error)
                })
            }
        }
    }
}

impl Helper {
    fn spawn(max_memory: u64) -> io::Result<Self> {
        // This path still leads to our own build after an upgrade has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tollbox").args([HELPER_ARGUMENT, &max_memory.to_string()]).env_clear();
        // A syntax tree is many small objects on a heap that was just trimmed. Huge pages spare most of its faults.
        command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        // In its own process group, it outlives a Ctrl-C for as long as the server drains.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { process, input, output: BufReader::new(output) })
    }

    async fn exchange(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        self.input.write_all(request).await?;
        let mut length = [0; 4];
        self.output.read_exact(&mut length).await?;
        let length = u32::from_ne_bytes(length) as usize;
        if length > MAX_RESPONSE_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut response = vec![0; length];
        self.output.read_exact(&mut response).await?;
        Ok(response)
    }
}

async fn stop_idle_helpers(analyzer: Weak<Analyzer>) {
    loop {
        tokio::time::sleep(SHRINK_AFTER / 2).await;
        let Some(analyzer) = analyzer.upgrade() else { return };
        let mut idle = analyzer.idle.lock();
        let latest = idle.pop().filter(|(since, _)| since.elapsed() < EMPTY_AFTER);
        idle.retain(|(since, _)| since.elapsed() < SHRINK_AFTER);
        idle.extend(latest);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_quarter_of_the_cores_parse_long_sources_and_hold_up_no_short_one() {
        let analyzer = Analyzer::start(8, 0);
        let turns = |bytes| Vec::from_iter((0..20).map_while(|_| analyzer.turn(bytes, "a").now_or_never()));
        let long = turns(SHORT_SOURCE_BYTES + 1);
        assert_eq!((long.len(), turns(SHORT_SOURCE_BYTES).len()), (2, 8));
    }
}
