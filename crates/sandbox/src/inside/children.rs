//! The processes that init has prepared: starts them, signals them, times them and reports their exits.

use std::fs;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::files;
use super::spawn::SealedProcess;
use super::sys::{signal_all, usage_of_children, watch_children};
use crate::error::{Context, Result};
use crate::protocol::{ExitReport, ProcessEvent, ProcessId, ProcessRequest, Start};
use crate::{Ending, Launch, StopSignal, Watchdog, transport};

/// The time between the stop signal and SIGKILL, in which a runtime can flush its output.
const GRACE: Duration = Duration::from_millis(200);
/// A file's time of change is coarse, and may be this much too early.
const TIMESTAMP_STEP: Duration = Duration::from_millis(10);
const KILLED: Ending = Ending::Signal(libc::SIGKILL);

pub struct Children {
    list: Vec<Child>,
    /// Readable when any child of init has ended, adopted orphans included.
    sigchld: OwnedFd,
    may_run_job_code: bool,
    /// In a session, what a process leaves running goes on after it has exited.
    spares_orphans: bool,
}

struct Child {
    id: ProcessId,
    pid: Pid,
    /// The process's own socket to the server.
    socket: OwnedFd,
    state: State,
    /// With the end of the wall time, past which it moves no deadline.
    watchdog: Option<(Watchdog, Instant)>,
    stop_signal: Signal,
}

enum State {
    /// A runtime is not ready until it has started up and written a byte to the channel.
    Waiting {
        channel: UnixStream,
        is_ready: bool,
    },
    Running(Clock),
}

#[derive(Clone, Copy)]
struct Clock {
    started: Instant,
    cpu_time_at_start: Duration,
    /// When to warn the process, or to kill it if it `is_stopping`.
    deadline: Instant,
    is_stopping: bool,
    timed_out: bool,
}

impl Children {
    pub fn new(spares_orphans: bool) -> Result<Self> {
        Ok(Self { list: Vec::new(), sigchld: watch_children()?, may_run_job_code: false, spares_orphans })
    }

    /// True from the start of a process until the sandbox is next empty.
    pub fn may_run_job_code(&self) -> bool {
        self.may_run_job_code
    }

    pub fn add(&mut self, id: ProcessId, process: SealedProcess, socket: OwnedFd, is_ready: bool) {
        let SealedProcess { pid, channel } = process;
        let state = State::Waiting { channel, is_ready };
        let child = Child { id, pid, socket, state, watchdog: None, stop_signal: Signal::XCPU };
        if is_ready {
            child.report(ProcessEvent::Ready);
        }
        self.list.push(child);
    }

    pub fn announce_start(&self, id: ProcessId) {
        if let Some(child) = self.list.iter().find(|child| child.id == id) {
            child.report(ProcessEvent::Started { pid: child.pid.as_raw_pid().unsigned_abs() });
        }
    }

    /// Does nothing if the process has died, since its exit was reported then.
    pub fn start(&mut self, Start { id, launch, wall_time, watchdog, stop_signal, max_tasks }: Start) -> Result<()> {
        let Some(child) = self.list.iter_mut().find(|child| child.id == id) else { return Ok(()) };
        let State::Waiting { channel, .. } = &mut child.state else { return Ok(()) };
        if max_tasks.is_some() {
            let limit = Rlimit { current: max_tasks, maximum: max_tasks };
            process::prlimit(Some(child.pid), Resource::Nproc, limit).context("limit tasks")?;
        }
        self.may_run_job_code = true;
        let (started, (cpu_time_at_start, _)) = (Instant::now(), usage_of_children());
        // If the memory limit kills the process as it reads, its exit says so.
        _ = match &launch {
            Launch::Command(command) => transport::write(channel, command),
            Launch::Resume(message) => channel.write_all(message),
        };
        let deadline = started + watchdog.as_ref().map_or(wall_time, |watchdog| watchdog.timeout.min(wall_time));
        child.watchdog = watchdog.map(|watchdog| (watchdog, started + wall_time));
        child.stop_signal = match stop_signal {
            StopSignal::SigXcpu => Signal::XCPU,
            StopSignal::SigInt => Signal::INT,
            StopSignal::SigQuit => Signal::QUIT,
        };
        // This closes the channel, whose EOF tells a runtime to go on.
        child.state =
            State::Running(Clock { started, cpu_time_at_start, deadline, is_stopping: false, timed_out: false });
        Ok(())
    }

    /// Reports that the process ended by `signal`, without letting it run.
    pub fn fail_to_start(&mut self, id: ProcessId, signal: i32) {
        if let Some(index) = self.list.iter().position(|child| child.id == id) {
            self.end(index, Ending::Signal(signal));
        }
    }

    pub fn kill_all(&mut self) {
        (0..self.list.len()).rev().for_each(|index| self.end(index, KILLED));
    }

    /// Waits for something to happen, and handles whatever concerns a child. True if `control` is readable.
    pub fn supervise(&mut self, control: BorrowedFd) -> Result<bool> {
        // `control` is polled first. So if a request is seen, so is any process that the server dropped before it.
        let mut fds = vec![(control, PollFlags::IN), (self.sigchld.as_fd(), PollFlags::IN)];
        for child in &self.list {
            // A signal for a process that has yet to start stays unread. Its socket's closing is always seen.
            fds.push((child.socket.as_fd(), if child.clock().is_some() { PollFlags::IN } else { PollFlags::empty() }));
            fds.extend(child.channel().map(|channel| (channel, PollFlags::IN)));
        }
        let next_deadline = self.list.iter().filter_map(|child| Some(child.clock()?.deadline)).min();
        let readable = poll_until(&fds, next_deadline)?;
        let is_readable = |fd: BorrowedFd| readable.contains(&fd.as_raw_fd());

        // In reverse, because handling a child may remove it.
        for index in (0..self.list.len()).rev() {
            if is_readable(self.list[index].socket.as_fd()) {
                self.read_request(index);
            } else if self.list[index].channel().is_some_and(is_readable) {
                self.read_channel(index);
            }
        }
        if is_readable(self.sigchld.as_fd()) {
            rustix::io::read(&self.sigchld, &mut [0; size_of::<libc::signalfd_siginfo>()]).context("read a signal")?;
        }
        // Reap before looking at the clock, so that a process that ended in time is never called late.
        self.reap();
        (0..self.list.len()).rev().for_each(|index| self.enforce_deadline(index));
        Ok(is_readable(control))
    }

    fn read_request(&mut self, index: usize) {
        let child = &self.list[index];
        match transport::receive_packet(&child.socket, &mut [0; 32]) {
            Ok((ProcessRequest::Signal(number), _)) => {
                _ = Signal::from_named_raw(number).map(|signal| process::kill_process(child.pid, signal));
            }
            Ok((ProcessRequest::SignalGroup(number), _)) => {
                _ = Signal::from_named_raw(number).map(|signal| process::kill_process_group(child.pid, signal));
            }
            Ok((ProcessRequest::Stop, _)) => self.stop(index, false),
            // The server dropped the process.
            Err(_) => self.end(index, KILLED),
        }
    }

    /// A runtime writes one byte when it has started up. Otherwise a readable channel means that the process died.
    fn read_channel(&mut self, index: usize) {
        let child = &mut self.list[index];
        if let State::Waiting { channel, is_ready: is_ready @ false } = &mut child.state
            && channel.read_exact(&mut [0]).is_ok()
        {
            *is_ready = true;
            child.report(ProcessEvent::Ready);
        } else {
            self.end(index, KILLED);
        }
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(index) = self.list.iter().position(|child| child.pid == pid) {
                let code = Ending::Code(status.exit_status().unwrap_or_default());
                self.end(index, status.terminating_signal().map_or(code, Ending::Signal));
            }
        }
    }

    fn enforce_deadline(&mut self, index: usize) {
        match self.list[index].clock().filter(|clock| clock.deadline <= Instant::now()) {
            Some(Clock { is_stopping: true, .. }) => self.end(index, KILLED),
            Some(clock) => match self.list[index].later_deadline() {
                Some(deadline) => self.list[index].state = State::Running(Clock { deadline, ..clock }),
                None => self.stop(index, true),
            },
            None => {}
        }
    }

    fn stop(&mut self, index: usize, timed_out: bool) {
        let is_alone = self.list.len() == 1;
        let child = &mut self.list[index];
        if let State::Running(clock @ Clock { is_stopping: false, .. }) = &mut child.state {
            *clock = Clock { deadline: Instant::now() + GRACE, is_stopping: true, timed_out, ..*clock };
            child.signal_with_descendants(child.stop_signal, is_alone);
        }
    }

    /// Kills what is left of a process, and reports its exit.
    fn end(&mut self, index: usize, ending: Ending) {
        let child = self.list.remove(index);
        let clock = child.clock();
        let wall_time = clock.map_or(Duration::ZERO, |clock| clock.started.elapsed());
        let is_last = self.list.is_empty() && !self.spares_orphans;
        if ending == KILLED || !self.spares_orphans {
            child.signal_with_descendants(Signal::KILL, is_last);
        }
        if is_last {
            while process::wait(WaitOptions::empty()).is_ok() {}
            self.may_run_job_code = false;
        }
        let (cpu_time, peak_memory_bytes) = usage_of_children();
        child.report(ProcessEvent::Exited(ExitReport {
            ending,
            wall_time,
            timed_out: clock.is_some_and(|clock| clock.timed_out),
            disk_full: files::is_disk_full(),
            cpu_time: clock.map_or(Duration::ZERO, |clock| cpu_time.saturating_sub(clock.cpu_time_at_start)),
            peak_memory_bytes,
        }));
    }
}

impl Child {
    fn channel(&self) -> Option<BorrowedFd<'_>> {
        match &self.state {
            State::Waiting { channel, .. } => Some(channel.as_fd()),
            State::Running(_) => None,
        }
    }

    fn clock(&self) -> Option<Clock> {
        if let State::Running(clock) = self.state { Some(clock) } else { None }
    }

    /// `None` unless the process has changed its watchdog's file in time.
    fn later_deadline(&self) -> Option<Instant> {
        let (Watchdog { file, timeout }, latest) = self.watchdog.as_ref()?;
        let idle = fs::symlink_metadata(file).and_then(|file| file.modified()).ok()?.elapsed().unwrap_or_default();
        let (idle, now) = (idle.saturating_sub(TIMESTAMP_STEP), Instant::now());
        (idle < *timeout && now < *latest).then(|| (now + (*timeout - idle)).min(*latest))
    }

    /// Beside other children, only the process group can be told apart as this child's. A descendant that left the
    /// group stays within its cgroup's limits, and is killed with the last child.
    fn signal_with_descendants(&self, signal: Signal, is_alone: bool) {
        if is_alone {
            signal_all(signal.as_raw());
        } else {
            _ = process::kill_process_group(self.pid, signal);
        }
    }

    /// If the server has dropped the process, the next poll finds that out.
    fn report(&self, event: ProcessEvent) {
        _ = transport::send_packet(&self.socket, &event, &[]);
    }
}

/// Those of `fds` that are readable: none, if the deadline came first.
fn poll_until(fds: &[(BorrowedFd, PollFlags)], deadline: Option<Instant>) -> Result<Vec<RawFd>> {
    let mut fds: Vec<_> = fds.iter().map(|&(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
    let timeout = deadline.and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
    rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref())).context("wait")?;
    Ok(fds.iter().filter(|fd| !fd.revents().is_empty()).map(|fd| fd.as_fd().as_raw_fd()).collect())
}
