//! The C constants and layouts that the shims use. They are built with no dependency, so they cannot use `libc`.
//! `abi_check.rs` compares each of these with it at compile time.

#![allow(dead_code, reason = "the crate and each shim use only a part")]

use core::ffi::{c_int, c_long, c_ulong, c_void};

pub const CLONE_VM: c_int = 0x100;
pub const CLONE_VFORK: c_int = 0x4000;
pub const CLONE_THREAD: c_int = 0x1_0000;
pub const CLONE_NEWNS: c_int = 0x2_0000;
pub const CLONE_NEWCGROUP: c_int = 0x200_0000;
pub const CLONE_NEWUTS: c_int = 0x400_0000;
pub const CLONE_NEWIPC: c_int = 0x800_0000;
pub const CLONE_NEWUSER: c_int = 0x1000_0000;
pub const CLONE_NEWPID: c_int = 0x2000_0000;
pub const CLONE_NEWNET: c_int = 0x4000_0000;

pub const PR_SET_DUMPABLE: c_int = 4;
pub const PR_SET_SECCOMP: c_int = 22;
pub const PR_CAPBSET_DROP: c_int = 24;
pub const PR_SET_NO_NEW_PRIVS: c_int = 38;
pub const SECCOMP_MODE_FILTER: c_ulong = 2;
/// `libc` lacks this one. The kernel refuses a version that it does not know, and then sealing fails.
pub const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

pub const SYS_CLONE: c_long = if cfg!(target_arch = "x86_64") { 56 } else { 220 };
pub const SYS_EXIT: c_long = if cfg!(target_arch = "x86_64") { 60 } else { 93 };
pub const SYS_CLOSE_RANGE: c_long = 436;

pub const SIGILL: c_int = 4;
pub const SIGTRAP: c_int = 5;
pub const SIGABRT: c_int = 6;
pub const SIGBUS: c_int = 7;
pub const SIGFPE: c_int = 8;
pub const SIGSEGV: c_int = 11;
pub const SIGCHLD: c_int = 17;
pub const SIGXCPU: c_int = 24;
pub const SA_ONSTACK: c_int = 0x0800_0000;
pub const SA_NODEFER: c_int = 0x4000_0000;
pub const SA_RESETHAND: c_int = c_int::MIN;

pub const STDERR_FILENO: c_int = 2;
pub const F_OK: c_int = 0;
pub const O_WRONLY: c_int = 1;
pub const O_CLOEXEC: c_int = 0o2_000_000;
pub const EINVAL: c_int = 22;
pub const RTLD_DEFAULT: isize = 0;
pub const RTLD_NEXT: isize = -1;

/// `struct iovec`
#[repr(C)]
pub struct IoVec {
    pub base: *mut c_void,
    pub length: usize,
}

/// `struct msghdr`
#[repr(C)]
pub struct MessageHeader {
    pub address: *mut c_void,
    pub address_length: u32,
    pub parts: *mut IoVec,
    pub part_count: usize,
    pub control: *mut c_void,
    pub control_length: usize,
    pub flags: c_int,
}

/// `struct cmsghdr`. Its data follows with no padding.
#[repr(C)]
pub struct ControlHeader {
    pub length: usize,
    pub level: c_int,
    pub kind: c_int,
}

/// `struct sock_fprog`. An instruction takes eight bytes.
#[repr(C)]
pub struct FilterProgram {
    pub length: u16,
    pub instructions: *const u64,
}

/// `struct sigaction`
#[repr(C)]
pub struct SignalAction {
    pub handler: extern "C" fn(c_int),
    pub mask: [u64; 16],
    pub flags: c_int,
    pub restorer: usize,
}

/// `stack_t`
#[repr(C)]
pub struct SignalStack {
    pub base: *mut c_void,
    pub flags: c_int,
    pub size: usize,
}
