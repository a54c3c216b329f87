//! Keeps what a program printed through C or C++ streams when it crashes or is stopped.
//!
//! Output to a pipe waits in a buffer, which is fast but dies with the process. A language that preloads
//! `/opt/tollbox/flush.so` writes the buffer out first, and then ends by the same signal. A job whose
//! output is streamed gets no buffer.

#![no_std]

#[path = "../src/inside/abi.rs"]
mod abi;

use core::ffi::{c_char, c_int, c_void};
use core::mem::transmute;
use core::ptr::null_mut;

use abi::*;

/// Init sends SIGXCPU at a limit, shortly before it kills.
const FATAL: [c_int; 7] = [SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU];

#[link(name = "c")]
unsafe extern "C" {
    static stdout: *mut c_void;
    safe fn _exit(status: c_int) -> !;
    safe fn raise(signal: c_int) -> c_int;
    fn access(path: *const c_char, mode: c_int) -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn fflush_unlocked(stream: *mut c_void) -> c_int;
    fn setbuf(stream: *mut c_void, buffer: *mut c_char);
    fn sigaction(signal: c_int, action: *const SignalAction, old: *mut SignalAction) -> c_int;
    fn sigaltstack(stack: *const SignalStack, old: *mut SignalStack) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = install;

extern "C" fn install() {
    // After a stack overflow the handler needs a stack of its own.
    const SIZE: usize = 64 << 10;
    static mut SIGNAL_STACK: [u8; SIZE] = [0; SIZE];
    let action = SignalAction {
        handler: flush_and_die,
        mask: [0; 16],
        flags: SA_ONSTACK | SA_NODEFER | SA_RESETHAND,
        restorer: 0,
    };
    // SAFETY: the structs have the layouts of `stack_t` and `sigaction`, and only the kernel uses `SIGNAL_STACK`.
    unsafe {
        sigaltstack(&SignalStack { base: (&raw mut SIGNAL_STACK).cast(), flags: 0, size: SIZE }, null_mut());
        FATAL.iter().for_each(|&signal| _ = sigaction(signal, &action, null_mut()));
    }
    // SAFETY: the path is a C string, and nothing has been written to the stream yet.
    unsafe {
        if access(c"/tmp/.tollbox/live".as_ptr(), F_OK) == 0 {
            setbuf(stdout, null_mut());
        }
    }
}

extern "C" fn flush_and_die(signal: c_int) {
    // SAFETY: a stream caught in the middle of a write may be torn, but the process is ending either way. The two
    // symbols are `std::cout` and `std::ostream::flush`; a `cout` that was never constructed starts with null.
    unsafe {
        fflush_unlocked(stdout);
        let cout = dlsym(RTLD_DEFAULT as *mut c_void, c"_ZSt4cout".as_ptr());
        let flush = dlsym(RTLD_DEFAULT as *mut c_void, c"_ZNSo5flushEv".as_ptr());
        if !cout.is_null() && !flush.is_null() && *cout.cast::<usize>() != 0 {
            transmute::<*mut c_void, extern "C" fn(*mut c_void)>(flush)(cout);
        }
    }
    raise(signal);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    _exit(1)
}
