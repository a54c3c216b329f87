//! Turns any runtime that can call `fork` into a template.
//!
//! This object is preloaded into the runtime. Once the runtime has started up, it sets `TOLLBOX_FORK_JOBS` and calls
//! `fork`. That call never returns in the template, which stays here and serves requests from inits. It returns 0 once
//! in every fork, already sealed in a sandbox. So the template's heap stays as it was, and no runtime needs to know how
//! a sandbox is entered.

#![no_std]

#[path = "../src/inside/abi.rs"]
mod abi;
#[path = "../src/inside/seal.rs"]
mod seal;

use core::arch::asm;
use core::ffi::{c_char, c_int, c_void};
use core::mem::{size_of, transmute, zeroed};
use core::ptr::null_mut;

use abi::*;
use seal::{CHANNEL, MAX_FDS, SealSpec, setns, unshare};

type Fork = unsafe extern "C" fn() -> c_int;

const SHARE_MEMORY_AND_WAIT: c_int = CLONE_VM | CLONE_VFORK | SIGCHLD;

/// An `SCM_RIGHTS` control message.
#[repr(C)]
struct Rights {
    header: ControlHeader,
    fds: [c_int; MAX_FDS],
}

#[link(name = "c")]
unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
    safe fn close(fd: c_int) -> c_int;
    safe fn usleep(microseconds: u32) -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn read(fd: c_int, bytes: *mut u8, length: usize) -> isize;
    fn recvmsg(fd: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
    fn unsetenv(name: *const c_char) -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
}

/// # Safety
/// As for the C library's `fork`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fork() -> c_int {
    // SAFETY: the names are C strings, and the next `fork` in the search order is the C library's.
    unsafe {
        let real = transmute::<*mut c_void, Fork>(dlsym(RTLD_NEXT as *mut c_void, c"fork".as_ptr()));
        if getenv(c"TOLLBOX_FORK_JOBS".as_ptr()).is_null() {
            return real();
        }
        unsetenv(c"TOLLBOX_FORK_JOBS".as_ptr());
        serve(real);
    }
    0
}

/// Returns only in a sealed fork. The template ends when the server closes its socket.
fn serve(real: Fork) {
    require_one_thread();
    if !copy_self(real) {
        seal::write_all(CHANNEL, b"ready");
    }
    loop {
        // SAFETY: both are plain integers throughout.
        let (mut spec, mut rights) = unsafe { zeroed::<(SealSpec, Rights)>() };
        let mut message = MessageHeader {
            address: null_mut(),
            address_length: 0,
            parts: &mut IoVec { base: (&raw mut spec).cast(), length: size_of::<SealSpec>() },
            part_count: 1,
            control: (&raw mut rights).cast(),
            control_length: size_of::<Rights>(),
            flags: 0,
        };
        // SAFETY: `message` has the layout of `msghdr` and points at live buffers of the stated sizes.
        if unsafe { recvmsg(CHANNEL, &mut message, 0) } != size_of::<SealSpec>() as isize || message.flags != 0 {
            _exit(0);
        }
        let count = (rights.header.length - size_of::<ControlHeader>()) / size_of::<c_int>();
        let fds = &rights.fds[..count];
        // SAFETY: the template has one thread, as checked above, and `real` is the C library's `fork`.
        if setns(fds[0], CLONE_NEWPID) == 0 && unsafe { fork_orphan(real) } {
            seal::enter(&spec, fds);
            return fill_closed_descriptors(fds[0]);
        }
        fds.iter().for_each(|&fd| _ = close(fd));
    }
}

/// A template makes one fork at a time, so the server's first message says how many processes are to serve its socket.
/// True in each copy.
fn copy_self(real: Fork) -> bool {
    let mut count = 0;
    // SAFETY: `count` is one byte. The template has one thread, and `real` is the C library's `fork`.
    unsafe { read(CHANNEL, &mut count, 1) == 1 && (1..count).any(|_| real() == 0) }
}

/// The runtime's own descriptors, which lie below those that we received, are closed now. Ruby aborts if it cannot
/// close them itself after a fork, so each number gets `/dev/null`.
fn fill_closed_descriptors(first_received: c_int) {
    for _ in CHANNEL + 1..first_received {
        // SAFETY: the path is a C string.
        unsafe { seal::open(c"/dev/null".as_ptr(), O_CLOEXEC) };
    }
}

/// Ends a template that has another thread: a fork would inherit that thread's locks with nobody to release them.
/// One check is enough, since the only thread that is left never leaves `serve`.
fn require_one_thread() {
    // A thread that was just joined takes a moment more to leave the process.
    for _ in 0..1000 {
        // This changes nothing, and the kernel refuses it if the process has other threads.
        if unshare(CLONE_THREAD) == 0 {
            return;
        }
        usleep(1000);
    }
    seal::write_all(STDERR_FILENO, b"it has more than one thread, so it cannot be forked safely\n");
    _exit(1)
}

/// Forks through an intermediate process that exits at once, so that the sandbox's init adopts the fork and sees it
/// end. True in the fork.
///
/// # Safety
/// The process must have one thread, and `real` must be the C library's `fork`.
unsafe fn fork_orphan(real: Fork) -> bool {
    // SAFETY: the caller's promises are the ones needed. `waitpid` accepts a null status.
    unsafe {
        let intermediate = fork_in_shared_memory(real);
        if intermediate > 0 {
            waitpid(intermediate, null_mut(), 0);
        }
        intermediate == 0
    }
}

/// Starts a process that shares our memory, which spares a second copy of the page tables. That process calls `real`
/// and exits, while the kernel suspends us. Returns its pid or a negated `errno` here, and 0 in its fork.
///
/// Rust cannot express a call that returns twice on one stack, so the intermediate process never leaves the assembly
/// block. The compiler sees a block that ends once in each address space, as `fork` does.
///
/// # Safety
/// As for [`fork_orphan`].
unsafe fn fork_in_shared_memory(real: Fork) -> c_int {
    let result: c_int;
    // SAFETY: without `nostack`, the block may use the stack below its pointer, which is aligned for a call. `real`
    // uses no other part of it, and every register that a C function may change is declared as clobbered.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!(
            "syscall",
            "test eax, eax",
            "jnz 2f",
            "call r12",
            "test eax, eax",
            "jz 2f",
            "mov eax, {exit}",
            "xor edi, edi",
            "syscall",
            "2:",
            exit = const SYS_EXIT,
            inout("eax") SYS_CLONE as c_int => result,
            in("rdi") SHARE_MEMORY_AND_WAIT as usize,
            in("rsi") 0usize,
            in("r12") real,
            clobber_abi("C"),
        );
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!(
            "svc 0",
            "cbnz w0, 2f",
            "blr x20",
            "cbz w0, 2f",
            "mov x8, {exit}",
            "mov x0, 0",
            "svc 0",
            "2:",
            exit = const SYS_EXIT,
            in("x8") SYS_CLONE,
            inout("x0") SHARE_MEMORY_AND_WAIT as usize => result,
            in("x1") 0usize,
            in("x20") real,
            clobber_abi("C"),
        );
    }
    result
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    _exit(1)
}
