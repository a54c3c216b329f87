//! Turns any runtime that can call `fork` into a template.
//!
//! This object is preloaded into the runtime. Once the runtime has started up, it sets `TOLLBOX_FORK_JOBS` and
//! calls `fork`. That call never returns in the template, which stays here and serves orders. It returns 0 once in
//! every fork, already sealed in a sandbox. So the template's heap stays as it was, and no runtime needs to know
//! how a sandbox is entered.

#![no_std]

#[path = "../src/inside/seal.rs"]
mod seal;

use core::ffi::{c_char, c_int, c_void};
use core::mem::{size_of, transmute, zeroed};
use core::ptr::null_mut;

use seal::{CHANNEL, MAX_FDS, Order, setns};

type Fork = unsafe extern "C" fn() -> c_int;

const RTLD_NEXT: *mut c_void = -1isize as *mut c_void;
const O_CLOEXEC: c_int = 0o2_000_000;
const CLONE_NEWPID: c_int = 0x2000_0000;

#[repr(C)]
struct IoVec(*mut Order, usize);

#[repr(C)]
struct Rights {
    length: usize,
    level_and_kind: [c_int; 2],
    fds: [c_int; MAX_FDS],
}

#[repr(C)]
struct Message {
    address: [usize; 2],
    parts: *mut IoVec,
    part_count: usize,
    rights: *mut Rights,
    rights_length: usize,
    flags: c_int,
}

#[link(name = "c")]
unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
    safe fn close(fd: c_int) -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn recvmsg(fd: c_int, message: *mut Message, flags: c_int) -> isize;
    fn unsetenv(name: *const c_char) -> c_int;
    fn vfork() -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
}

/// # Safety
/// As for the C library's `fork`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fork() -> c_int {
    // SAFETY: the names are C strings, and the next `fork` in the search order is the C library's.
    unsafe {
        let real = transmute::<*mut c_void, Fork>(dlsym(RTLD_NEXT, c"fork".as_ptr()));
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
    seal::write_all(CHANNEL, b"ready");
    loop {
        // SAFETY: both are plain integers throughout.
        let (mut order, mut rights) = unsafe { zeroed::<(Order, Rights)>() };
        let mut message = Message {
            address: [0; 2],
            parts: &mut IoVec(&mut order, size_of::<Order>()),
            part_count: 1,
            rights: &mut rights,
            rights_length: size_of::<Rights>(),
            flags: 0,
        };
        // SAFETY: `message` has the layout of `msghdr` and points at live buffers of the stated sizes.
        if unsafe { recvmsg(CHANNEL, &mut message, 0) } != size_of::<Order>() as isize || message.flags != 0 {
            _exit(0);
        }
        let count = (rights.length - (size_of::<Rights>() - size_of::<[c_int; MAX_FDS]>())) / size_of::<c_int>();
        let fds = &rights.fds[..count];
        // SAFETY: the template has one thread, and `real` is the C library's `fork`.
        if setns(fds[0], CLONE_NEWPID) == 0 && unsafe { fork_orphan(real) } {
            seal::enter(&order, fds);
            return stand_in_below(fds[0]);
        }
        fds.iter().for_each(|&fd| _ = close(fd));
    }
}

/// The runtime's own descriptors, which lie below those that we received, are closed now. Ruby aborts if it cannot
/// close them itself after a fork, so each number gets `/dev/null`.
fn stand_in_below(first_received: c_int) {
    for _ in CHANNEL + 1..first_received {
        // SAFETY: the path is a C string.
        unsafe { seal::open(c"/dev/null".as_ptr(), O_CLOEXEC) };
    }
}

/// Forks through a go-between that exits at once, so that the sandbox's init adopts the fork and sees it end.
/// The go-between shares our memory, which spares a second copy of the page tables. True in the fork.
///
/// # Safety
/// The process must have one thread. Nothing may be live across `vfork`, hence no inlining.
#[inline(never)]
unsafe fn fork_orphan(real: Fork) -> bool {
    // SAFETY: the go-between never returns from this frame. Only its child does, on a copy of the stack.
    unsafe {
        let go_between = vfork();
        if go_between == 0 {
            if real() == 0 {
                return true;
            }
            _exit(0);
        }
        if go_between > 0 {
            waitpid(go_between, null_mut(), 0);
        }
    }
    false
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    _exit(1)
}
