//! Process system calls for the keeper and its descendants, each of which has one thread.

use std::ffi::c_int;
use std::io::{self, Write};
use std::mem::zeroed;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::ptr::null_mut;

use rustix::process::Pid;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::Command;
use crate::error::{Context, Result, check_errno};
use crate::protocol::Report;
use crate::transport;

/// Forks, with the child in these new namespaces. Returns `None` in the child.
pub fn fork(namespaces: c_int) -> Result<Option<Pid>> {
    // SAFETY: with one thread, no lock is held by another, and the child gets its own copy of the stack.
    let pid = unsafe { libc::syscall(libc::SYS_clone, libc::c_long::from(namespaces | libc::SIGCHLD), 0, 0, 0, 0) };
    Ok(Pid::from_raw(check_errno(pid).context("start a process")? as i32))
}

pub fn exit(status: c_int) -> ! {
    // SAFETY: `_exit` touches no memory of ours.
    unsafe { libc::_exit(status) }
}

/// Ends this process when `work` does, telling the server first if it failed.
pub fn exit_after(control: &UnixStream, work: Result<()>) -> ! {
    if let Err(error) = work {
        _ = transport::write(control, &Report::<()>::Err(error.into()));
    }
    exit(0)
}

/// Exits with 127 if the command cannot be executed, as a shell does: a build can succeed and leave nothing to run.
pub fn execute(Command { argv, env }: &Command) -> ! {
    if let [program, arguments @ ..] = &argv[..] {
        let error = std::process::Command::new(program).args(arguments).env_clear().envs(env).exec();
        _ = writeln!(io::stderr(), "{program}: {error}");
    }
    exit(127)
}

/// `handler` is `SIG_DFL` or `SIG_IGN`.
pub fn set_signal(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: neither disposition runs code of ours.
    unsafe { libc::signal(signal, handler) };
}

fn block_only(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a zeroed set is the empty set, and the pointers are to it.
    unsafe {
        let mut set = zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        libc::sigprocmask(libc::SIG_SETMASK, &set, null_mut());
        set
    }
}

/// Ignored and blocked signals survive `exec`, and jobs should not inherit those of the server's shell.
pub fn reset_signals() {
    (1..=libc::SIGRTMAX()).for_each(|signal| set_signal(signal, libc::SIG_DFL));
    unblock_signals();
}

pub fn unblock_signals() {
    block_only(&[]);
}

pub fn set_capabilities(effective: CapabilitySet, permitted: CapabilitySet) -> Result<()> {
    let sets = CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() };
    thread::set_capabilities(None, sets).context("set capabilities")
}

/// A descriptor that becomes readable when a child ends.
pub fn watch_children() -> Result<OwnedFd> {
    let set = block_only(&[libc::SIGCHLD]);
    // SAFETY: `set` is initialised, and nothing else owns the new descriptor.
    unsafe {
        Ok(OwnedFd::from_raw_fd(
            check_errno(libc::signalfd(-1, &set, libc::SFD_CLOEXEC)).context("watch for children")?,
        ))
    }
}

/// Closes every descriptor from `first` on.
pub fn close_from(first: c_int) -> Result<()> {
    // SAFETY: called before this process has opened anything, so no `OwnedFd` is among them.
    check_errno(unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) })
        .map(drop)
        .context("close inherited descriptors")
}

/// Signals every other process of this PID namespace, of which the caller must be the first.
pub fn signal_all(signal: c_int) {
    assert!(rustix::process::getpid().is_init());
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(-1, signal) };
}

/// The CPU time and largest resident size of the children that have been waited for.
pub fn usage_of_children() -> (std::time::Duration, u64) {
    // SAFETY: `rusage` is plain integers, and the pointer is to one.
    let usage = unsafe {
        let mut usage: libc::rusage = zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let micros = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64;
    (std::time::Duration::from_micros(micros(usage.ru_utime) + micros(usage.ru_stime)), usage.ru_maxrss as u64 * 1024)
}
