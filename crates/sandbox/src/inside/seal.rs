//! The one way into a sandbox, for cold programs and for forks of a template alike.
//!
//! This file is also compiled into the fork shim, so it uses nothing but `core` and the C library.

use core::ffi::{CStr, c_char, c_int, c_long, c_ulong};

use super::abi::*;

/// Where a sealed process finds its channel to init, and a template its socket.
pub const CHANNEL: c_int = 3;
/// Init's pidfd, the channel, the three standard streams, and at most five cgroups.
pub const MAX_FDS: usize = 10;
pub const WORK_DIR: &CStr = c"/box";

#[repr(C)]
pub struct SealSpec {
    /// The job's user and group, in the keeper's user namespace.
    pub id: u32,
    pub id_map: [u8; 32],
    /// A descriptor of the user namespace to join, or -1 for a new one. The processes of a session share one.
    pub user_namespace: c_int,
    pub filter_length: usize,
    pub filter: [u64; 256],
}

pub const SHARED_WITH_INIT: c_int = CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWNET;

unsafe extern "C" {
    pub safe fn setns(fd: c_int, kinds: c_int) -> c_int;
    pub safe fn unshare(kinds: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
    safe fn __errno_location() -> *mut c_int;
    safe fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn getpid() -> c_int;
    safe fn setresgid(real: u32, effective: u32, saved: u32) -> c_int;
    safe fn setresuid(real: u32, effective: u32, saved: u32) -> c_int;
    safe fn setsid() -> c_int;
    fn capset(header: *const [u32; 2], sets: *const [u32; 6]) -> c_int;
    fn chdir(path: *const c_char) -> c_int;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    fn write(fd: c_int, bytes: *const u8, length: usize) -> isize;
}

/// The error names the step that failed.
type Step = Result<(), &'static str>;

/// Seals this process, which is already in the sandbox's PID namespace, or ends it.
///
/// Tells init its pid, or else a negated `errno` and the failed step. `fds` is laid out as [`MAX_FDS`] says.
pub fn enter(spec: &SealSpec, fds: &[c_int]) {
    let &[init, channel, stdin, stdout, stderr, ref cgroups @ ..] = fds else { _exit(1) };
    let sealed = (|| {
        // The cgroup namespace takes its root from the cgroups that we are in, so join them first.
        check(cgroups.iter().all(|&cgroup| write_all(cgroup, b"0")), "join the cgroup")?;
        check(setns(init, SHARED_WITH_INIT) == 0 && unshare(CLONE_NEWCGROUP) == 0, "join the namespaces")?;
        // SAFETY: the path is a C string.
        check(setsid() > 0 && unsafe { chdir(WORK_DIR.as_ptr()) } == 0, "enter the working directory")?;
        // The user namespace comes last and so owns none of the others: no capability in it could reach them.
        become_the_job_user(spec)?;
        drop_capabilities()?;
        install_filter(spec)?;
        keep_only([stdin, stdout, stderr, channel])
    })();
    match sealed {
        Ok(()) => _ = write_all(CHANNEL, &getpid().to_ne_bytes()),
        Err(step) => {
            write_all(channel, &(-errno()).to_ne_bytes());
            write_all(channel, step.as_bytes());
            _exit(1)
        }
    }
}

fn become_the_job_user(&SealSpec { id, ref id_map, user_namespace, .. }: &SealSpec) -> Step {
    check(setresgid(id, id, id) == 0 && setresuid(id, id, id) == 0, "change user")?;
    if user_namespace >= 0 {
        // Until it executes a program, this process is a copy of init, which its neighbours must not be able to read.
        check(prctl_set(PR_SET_DUMPABLE, 0), "hide /proc/self")?;
        return check(setns(user_namespace, CLONE_NEWUSER) == 0, "join the session's user namespace");
    }
    check(unshare(CLONE_NEWUSER) == 0, "create the job's user namespace")?;
    // A change of user hands /proc/self to root; the maps below and /dev/stdin need it back.
    check(prctl_set(PR_SET_DUMPABLE, 1), "reclaim /proc/self")?;
    check(write_file(c"/proc/self/setgroups", b"deny"), "deny setgroups")?;
    check(write_file(c"/proc/self/uid_map", id_map) && write_file(c"/proc/self/gid_map", id_map), "map the user")
}

fn drop_capabilities() -> Step {
    let mut capability = 0;
    while prctl_set(PR_CAPBSET_DROP, capability) {
        capability += 1;
    }
    // EINVAL marks the first capability that this kernel does not have.
    check(capability > 0 && errno() == EINVAL, "empty the bounding set")?;
    // SAFETY: version 3 takes a two-word header and two three-word sets.
    check(unsafe { capset(&[CAPABILITY_VERSION_3, 0], &[0; 6]) } == 0, "drop capabilities")?;
    check(prctl_set(PR_SET_NO_NEW_PRIVS, 1), "forbid new privileges")
}

fn install_filter(spec: &SealSpec) -> Step {
    let instructions = spec.filter.get(..spec.filter_length).ok_or("read the seccomp filter")?;
    let filter = FilterProgram { length: instructions.len() as u16, instructions: instructions.as_ptr() };
    // SAFETY: `filter` has the layout of `sock_fprog` and points at that many instructions.
    check(unsafe { prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) } == 0, "install the seccomp filter")
}

/// Makes `fds` descriptors 0 to 3 and closes every other. None of them may be below 4.
pub fn keep_only(fds: [c_int; 4]) -> Step {
    check((0..).zip(fds).all(|(to, from)| from > CHANNEL && dup2(from, to) == to), "set the standard streams")?;
    // SAFETY: callers go on to `exec` or to a runtime that holds no other descriptor.
    check(unsafe { syscall(SYS_CLOSE_RANGE, CHANNEL + 1, u32::MAX, 0) } == 0, "close inherited descriptors")
}

fn prctl_set(option: c_int, value: c_ulong) -> bool {
    // SAFETY: the options used here take integers only.
    unsafe { prctl(option, value, 0 as c_ulong, 0 as c_ulong, 0 as c_ulong) == 0 }
}

/// Leaves the file open, for `keep_only` to close.
fn write_file(path: &CStr, bytes: &[u8]) -> bool {
    // SAFETY: the path is a C string.
    let fd = unsafe { open(path.as_ptr(), O_WRONLY) };
    fd >= 0 && write_all(fd, bytes)
}

pub fn write_all(fd: c_int, bytes: &[u8]) -> bool {
    // SAFETY: the pointer and length come from one slice.
    unsafe { write(fd, bytes.as_ptr(), bytes.len()) == bytes.len() as isize }
}

fn errno() -> c_int {
    // SAFETY: the C library returns this thread's `errno`, which is always readable.
    unsafe { *__errno_location() }
}

fn check(succeeded: bool, step: &'static str) -> Step {
    if succeeded { Ok(()) } else { Err(step) }
}
