//! The first process of a sandbox. When it exits, the kernel ends every other.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Gid, Uid};
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions, WaitStatus};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::seal::{self, SealSpec};
use super::sys::{execute, exit, exit_after, fork, set_signal, signal_all, usage_of_children, watch_children};
use super::{files, mounts, seccomp};
use crate::error::{Context, Result, check_errno};
use crate::protocol::{self, Ended, Report, Start};
use crate::{Command, Disk, Ending, Launch, Layout};

/// Between the warning signal and the kill: time for a runtime to flush its output.
const GRACE: Duration = Duration::from_millis(200);

/// What is the same for all of a keeper's sandboxes, worked out once.
pub struct InitConfig {
    disk: Disk,
    hidden_in_proc: Vec<(String, bool)>,
    filter: Vec<u64>,
}

impl InitConfig {
    pub fn new(layout: &Layout) -> Result<Self> {
        let hidden_in_proc =
            if layout.system_facts { mounts::proc_entries_to_hide().context("list /proc")? } else { vec![] };
        Ok(Self { disk: layout.disk, hidden_in_proc, filter: seccomp::job_filter()? })
    }

    fn order(&self, id: u32) -> Result<SealSpec> {
        let mut order = SealSpec { id, id_map: [b' '; _], filter_length: self.filter.len() as u32, filter: [0; _] };
        write!(&mut order.id_map[..], "{} {id} 1", super::INNER_ID).context("format the user map")?;
        order.filter[..self.filter.len()].copy_from_slice(&self.filter);
        Ok(order)
    }
}

pub fn main(config: InitConfig, id: u32, forked: bool, started: Option<Command>, mut fds: Vec<OwnedFd>) -> ! {
    let control = UnixStream::from(fds.remove(0));
    let template = forked.then(|| fds.remove(3));
    exit_after(&control, run(&control, &config, id, template, started, fds))
}

fn run(
    control: &UnixStream,
    config: &InitConfig,
    id: u32,
    template: Option<OwnedFd>,
    started: Option<Command>,
    handed_on: Vec<OwnedFd>,
) -> Result<()> {
    set_signal(libc::SIGCHLD, libc::SIG_DFL);
    rustix::stdio::dup2_stdin(io::stderr()).context("let go of the keeper's requests")?;
    build_sandbox(config, id)?;
    let starts_up = started.is_some();
    let (job, mut channel) = admit(&config.order(id)?, template, started, handed_on)?;
    // The kernel counts these for the server's user too, so one job could use up every other's.
    for (resource, most) in [(Resource::Sigpending, 1024), (Resource::Msgqueue, 100 << 10)] {
        let most = process::getrlimit(resource).maximum.into_iter().chain([most]).min();
        process::prlimit(Some(job), resource, Rlimit { current: most, maximum: most })
            .context("set a resource limit")?;
    }
    let children = watch_children()?;
    // Any capability that the job lacks also stops it from tracing or renicing us.
    let kept = CapabilitySet::DAC_READ_SEARCH;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    thread::set_capabilities(None, sets).context("drop capabilities")?;
    if starts_up {
        // The server says nothing yet, so its socket stirs only if it has given up.
        if let [true, _] = readable([control.as_fd(), channel.as_fd()], None)? {
            return Ok(());
        }
        channel.read_exact(&mut [0]).context("start the runtime")?;
    }
    protocol::write(control, &Report::Ok(())).context("write to the server")?;

    // The job's process says nothing more, so its channel stirs only if it dies. Then so does the sandbox.
    if let [_, true] = readable([control.as_fd(), channel.as_fd()], None)? {
        return Ok(());
    }
    let start: Start = protocol::read(control).context("read from the server")?;
    let ending = match files::write_all(&start.files) {
        Ok(()) => {
            launch(job, channel, &start)?;
            supervise(job, control, &children)?
        }
        Err(_) if files::is_disk_full() => Ending::Signal(libc::SIGXFSZ),
        Err(cause) => return Err(cause).context("write the job's files"),
    };
    signal_all(libc::SIGKILL);
    while process::wait(WaitOptions::empty()).is_ok() {}

    let collected = start.collect.iter().map(files::collect).collect();
    let (cpu_time, peak_memory_bytes) = usage_of_children();
    let ended = Ended { ending, disk_full: files::is_disk_full(), cpu_time, peak_memory_bytes, collected };
    protocol::write(control, &Report::Ok(ended)).context("write to the server")
}

fn build_sandbox(config: &InitConfig, id: u32) -> Result<()> {
    check_errno(seal::unshare(seal::SHARED_WITH_INIT)).context("create namespaces")?;
    // As the job's user, so that the job owns its directories and files.
    let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
    thread::set_thread_res_gid(gid, gid, gid).context("change group")?;
    thread::set_thread_res_uid(uid, uid, uid).context("change user")?;
    process::set_dumpable_behavior(process::DumpableBehavior::Dumpable).context("stay inspectable")?;
    mounts::mount_proc(&config.hidden_in_proc)?;
    mounts::mount_scratch(config.disk)?;
    mounts::raise_loopback()
}

/// Brings in the job's process, a fork of the template or of ourselves, and waits until it is sealed.
fn admit(
    order: &SealSpec,
    template: Option<OwnedFd>,
    started: Option<Command>,
    handed_on: Vec<OwnedFd>,
) -> Result<(Pid, UnixStream)> {
    let (mut channel, its_channel) = UnixStream::pair().context("create a socket")?;
    let init = process::pidfd_open(process::getpid(), PidfdFlags::empty()).context("open a pidfd")?;
    let mut fds = vec![init.as_fd(), its_channel.as_fd()];
    fds.extend(handed_on.iter().map(AsFd::as_fd));
    if let Some(template) = template {
        // SAFETY: `SealSpec` is integers with no padding between them.
        let bytes = unsafe { std::slice::from_raw_parts((&raw const *order).cast(), size_of::<SealSpec>()) };
        protocol::send_packet(template, bytes, &fds).context("reach the template")?;
    } else if fork(0)?.is_none() {
        seal::enter(order, &fds.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>());
        let Some(mut command) = started else { await_command() };
        command.env.insert("TOLLBOX_WAIT".into(), "1".into());
        execute(&command)
    }
    drop((its_channel, handed_on));

    let mut answer = [0; 4];
    channel.read_exact(&mut answer).context("start the job's process")?;
    let answer = i32::from_ne_bytes(answer);
    match Pid::from_raw(answer.max(0)) {
        Some(job) => Ok((job, channel)),
        None => Err(io::Error::from_raw_os_error(-answer)).context(io::read_to_string(channel).unwrap_or_default()),
    }
}

fn await_command() -> ! {
    // SAFETY: sealing left the channel here, and nothing else owns it.
    match protocol::read(unsafe { UnixStream::from_raw_fd(seal::CHANNEL) }) {
        Ok(command) => execute(&command),
        Err(_) => exit(1),
    }
}

fn launch(job: Pid, mut channel: UnixStream, start: &Start) -> Result<()> {
    if let limit @ Some(_) = start.tasks {
        process::prlimit(Some(job), Resource::Nproc, Rlimit { current: limit, maximum: limit })
            .context("limit tasks")?;
    }
    // If the memory limit has killed it already, its ending says so.
    _ = match &start.launch {
        Launch::Command(command) => protocol::write(channel, command),
        Launch::Resume(message) => channel.write_all(message),
    };
    Ok(())
}

/// Reaps orphans until the job's first process ends, and ends it when the server says so.
fn supervise(job: Pid, mut control: &UnixStream, children: &OwnedFd) -> Result<Ending> {
    let mut kill_at: Option<Instant> = None;
    loop {
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            if child == job {
                return Ok(ending_of(status));
            }
        }
        let wait = kill_at.map(|at| at.saturating_duration_since(Instant::now()));
        if wait == Some(Duration::ZERO) {
            return Ok(Ending::Signal(libc::SIGKILL));
        }
        let [child_ended, server_spoke] = readable([children.as_fd(), control.as_fd()], wait)?;
        if child_ended {
            rustix::io::read(children, &mut [0; size_of::<libc::signalfd_siginfo>()]).context("read a signal")?;
        }
        if server_spoke {
            let mut word = [0];
            control.read_exact(&mut word).context("read from the server")?;
            if word == [protocol::STOP] {
                signal_all(libc::SIGXCPU);
                kill_at = Some(Instant::now() + GRACE);
            } else if let Some(signal) = Signal::from_named_raw(word[0].into()) {
                _ = process::kill_process(job, signal);
            }
        }
    }
}

fn ending_of(status: WaitStatus) -> Ending {
    status.terminating_signal().map_or(Ending::Code(status.exit_status().unwrap_or_default()), Ending::Signal)
}

fn readable(fds: [BorrowedFd; 2], timeout: Option<Duration>) -> Result<[bool; 2]> {
    let mut fds = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref())).context("wait")?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}
