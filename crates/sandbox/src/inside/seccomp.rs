//! Two filters, both in force for a job.
//!
//! A long filter is slow to install, so the keeper installs the allow-list once and its descendants inherit it. It must
//! allow the calls that build a sandbox; each job then adds a short filter that takes those away.
//! A call from another ABI, such as 32-bit x86, kills the process.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::io;

use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::error::{Context, Result};

/// Left out among others: tracing and reading other processes, keyrings, io_uring, BPF, perf, userfaultfd, modules,
/// clocks, `clone3`, whose flags a filter cannot read, and inotify, which would tell what other jobs open.
#[rustfmt::skip]
const COMMON_CALLS: &[c_long] = &[
    // Files
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_openat, SYS_openat2, SYS_close, SYS_close_range, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx,
    SYS_statfs, SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_chdir,
    SYS_fchdir, SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_fchmod,
    SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_umask, SYS_truncate, SYS_ftruncate, SYS_fallocate,
    SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2, SYS_copy_file_range,
    SYS_splice, SYS_tee, SYS_readahead, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr,
    SYS_flistxattr, SYS_memfd_create,
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock,
    SYS_munlock, SYS_membarrier, SYS_get_mempolicy,
    // Processes and threads
    SYS_clone, SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_setpgid, SYS_getsid, SYS_setsid,
    SYS_pidfd_open, SYS_pidfd_send_signal, SYS_prctl, SYS_prlimit64, SYS_getrusage, SYS_getpriority, SYS_setpriority,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_sched_getparam, SYS_sched_setparam,
    SYS_sched_getscheduler, SYS_sched_setscheduler, SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_getcpu,
    // Identity. Only one user and group are mapped, so a job cannot change them
    SYS_getuid, SYS_geteuid, SYS_getresuid, SYS_getgid, SYS_getegid, SYS_getresgid, SYS_getgroups, SYS_setuid, SYS_setgid,
    SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_capget, SYS_uname, SYS_sysinfo, SYS_getrandom,
    // Signals, time and waiting
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigpending, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_sigaltstack, SYS_signalfd4, SYS_kill, SYS_tkill, SYS_tgkill,
    SYS_restart_syscall, SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun,
    SYS_timer_delete, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_eventfd2, SYS_ppoll, SYS_pselect6,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2,
    // Sockets, once made
    SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect, SYS_shutdown, SYS_getsockname, SYS_getpeername,
    SYS_getsockopt, SYS_setsockopt, SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg,
    // System V and POSIX IPC, within the job's namespace
    SYS_shmget, SYS_shmat, SYS_shmdt, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink, SYS_mq_timedsend, SYS_mq_timedreceive, SYS_mq_getsetattr,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ARCHITECTURE_CALLS: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_getdents, SYS_mkdir, SYS_mknod, SYS_rmdir,
    SYS_unlink, SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes,
    SYS_futimesat, SYS_dup2, SYS_pipe, SYS_sendfile, SYS_fadvise64, SYS_fork, SYS_vfork, SYS_getpgrp,
    SYS_arch_prctl, SYS_getrlimit, SYS_setrlimit, SYS_signalfd, SYS_pause, SYS_alarm, SYS_time, SYS_eventfd, SYS_poll,
    SYS_select, SYS_epoll_create, SYS_epoll_wait,
];

/// `renameat`, `sendfile`, `getrlimit`, `setrlimit` and `fadvise64`.
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE_CALLS: &[c_long] = &[38, 71, 163, 164, 223];

/// Sessions keep E2B's file metadata in extended attributes, which count against the scratch space.
const SESSION_CALLS: [c_long; 4] = [SYS_setxattr, SYS_fsetxattr, SYS_removexattr, SYS_fremovexattr];

const SETUP_CALLS: [c_long; 5] = [SYS_unshare, SYS_setns, SYS_mount, SYS_umount2, SYS_capset];

/// A socket's family, type and protocol. All three must match, because protocol 0 means the type's default: DCCP for
/// `SOCK_DCCP` and SCTP for `SOCK_SEQPACKET`. The kernel would load either module for any user who asked.
type SocketKind = (c_int, c_int, c_int);

const UNIX_SOCKETS: &[SocketKind] =
    &[(AF_UNIX, SOCK_STREAM, 0), (AF_UNIX, SOCK_DGRAM, 0), (AF_UNIX, SOCK_SEQPACKET, 0)];

/// Only families that a network namespace contains, which vsock is not. `getaddrinfo` lists interfaces over netlink.
const NETWORK_SOCKETS: &[SocketKind] = &[
    (AF_INET, SOCK_STREAM, 0),
    (AF_INET, SOCK_STREAM, IPPROTO_TCP),
    (AF_INET, SOCK_DGRAM, 0),
    (AF_INET, SOCK_DGRAM, IPPROTO_UDP),
    (AF_INET6, SOCK_STREAM, 0),
    (AF_INET6, SOCK_STREAM, IPPROTO_TCP),
    (AF_INET6, SOCK_DGRAM, 0),
    (AF_INET6, SOCK_DGRAM, IPPROTO_UDP),
    (AF_NETLINK, SOCK_RAW, NETLINK_ROUTE),
    (AF_NETLINK, SOCK_DGRAM, NETLINK_ROUTE),
];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

pub fn install_allow_list(is_session: bool) -> Result<()> {
    // ENOSYS, so that a library falls back as it would on an older kernel.
    let filter = compile(allowed(is_session), SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))?;
    seccompiler::apply_filter(&filter).map_err(io::Error::other).context("install the seccomp allow-list")
}

/// The job's own filter, as the kernel takes it.
pub fn job_filter() -> Result<Vec<u64>> {
    let filter = compile(denied_to_jobs(), SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)?;
    let words =
        filter.iter().map(|i| u64::from(i.code) | u64::from(i.jt) << 16 | u64::from(i.jf) << 24 | u64::from(i.k) << 32);
    Ok(words.collect())
}

fn allowed(is_session: bool) -> Result<Rules, BackendError> {
    let mut rules: Rules = [COMMON_CALLS, ARCHITECTURE_CALLS, &SETUP_CALLS].concat().into_iter().map(always).collect();
    rules.extend(SESSION_CALLS.into_iter().filter(|_| is_session).map(always));
    rules.insert(SYS_socket, socket_rules(&[UNIX_SOCKETS, NETWORK_SOCKETS].concat())?);
    rules.insert(SYS_socketpair, socket_rules(UNIX_SOCKETS)?);
    // A template has the keeper's capabilities and runs libraries' code, which must not make a toolchain writable.
    rules.insert(SYS_mount, vec![when(&[(3, MaskedEq(MS_REMOUNT), 0)])?]);
    // Allow querying the persona, and turning address randomisation off or on, as some Lisps do.
    let personas = [0, ADDR_NO_RANDOMIZE, -1].map(|persona| when(&[(0, Eq, persona)]));
    rules.insert(SYS_personality, personas.into_iter().collect::<Result<_, _>>()?);
    Ok(rules)
}

fn socket_rules(kinds: &[SocketKind]) -> Result<Vec<SeccompRule>, BackendError> {
    // The type argument also carries these two flags.
    let type_mask = u64::from(!(SOCK_CLOEXEC | SOCK_NONBLOCK) as u32);
    let rule = |&(family, socket_type, protocol): &SocketKind| {
        when(&[(0, Eq, family), (1, MaskedEq(type_mask), socket_type), (2, Eq, protocol)])
    };
    kinds.iter().map(rule).collect()
}

fn denied_to_jobs() -> Result<Rules, BackendError> {
    let mut rules: Rules = SETUP_CALLS.into_iter().map(always).collect();
    // Every other kind of namespace takes a capability, which only a new user namespace would give.
    rules.insert(SYS_clone, vec![when(&[(0, MaskedEq(CLONE_NEWUSER as u64), CLONE_NEWUSER)])?]);
    // Like inotify, F_NOTIFY would tell what other jobs open. So would a lease, which can also hold up their opening.
    rules.insert(SYS_fcntl, vec![when(&[(1, Eq, F_NOTIFY)])?, when(&[(1, Eq, F_SETLEASE)])?]);
    // The kernel would load a module for a terminal's line discipline, and those have had many flaws.
    rules.insert(SYS_ioctl, vec![when(&[(1, Eq, TIOCSETD as c_int)])?]);
    // Init is the same user, so a job could otherwise lower init's resource limits.
    rules.insert(SYS_prlimit64, vec![when(&[(0, Eq, 1)])?]);
    Ok(rules)
}

fn always(call: c_long) -> (i64, Vec<SeccompRule>) {
    (call, Vec::new())
}

fn when(arguments: &[(u8, SeccompCmpOp, c_int)]) -> Result<SeccompRule, BackendError> {
    let condition = |(index, test, value): &(u8, SeccompCmpOp, c_int)| {
        SeccompCondition::new(*index, SeccompCmpArgLen::Dword, test.clone(), u64::from(*value as u32))
    };
    SeccompRule::new(arguments.iter().map(condition).collect::<Result<_, _>>()?)
}

fn compile(rules: Result<Rules, BackendError>, matched: SeccompAction, otherwise: SeccompAction) -> Result<BpfProgram> {
    let compile = || SeccompFilter::new(rules?, otherwise, matched, std::env::consts::ARCH.try_into()?)?.try_into();
    compile().map_err(io::Error::other).context("compile a seccomp filter")
}
