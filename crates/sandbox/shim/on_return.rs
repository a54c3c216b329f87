//! Tells a native program whose `main` returned from one that called `exit` on the way.
//!
//! A language that preloads `/opt/tollbox/on_return.so` prints the value of `TOLLBOX_ON_RETURN` when `main` returns.

#![no_std]

#[path = "../src/inside/abi.rs"]
mod abi;

use core::ffi::{c_char, c_int, c_void};
use core::mem::transmute;

use abi::*;

type Main = unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;
type Start = unsafe extern "C" fn(Main, c_int, usize, usize, usize, usize, usize) -> c_int;

#[link(name = "c")]
unsafe extern "C" {
    safe fn _exit(status: c_int) -> !;
    safe fn getpid() -> c_int;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dprintf(fd: c_int, format: *const c_char, ...) -> c_int;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn unsetenv(name: *const c_char) -> c_int;
}

static mut PROGRAMS_MAIN: Option<Main> = None;

/// # Safety
/// Only a program's entry point may call it, as it would call the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __libc_start_main(
    main: Main,
    count: c_int,
    arguments: usize,
    init: usize,
    fini: usize,
    loader_fini: usize,
    stack_end: usize,
) -> c_int {
    // SAFETY: the next function of this name is the C library's, and only this thread uses the static.
    unsafe {
        PROGRAMS_MAIN = Some(main);
        let start = transmute::<*mut c_void, Start>(dlsym(RTLD_NEXT as *mut c_void, c"__libc_start_main".as_ptr()));
        start(watched_main, count, arguments, init, fini, loader_fini, stack_end)
    }
}

unsafe extern "C" fn watched_main(count: c_int, arguments: *mut *mut c_char, environment: *mut *mut c_char) -> c_int {
    let (name, first_process) = (c"TOLLBOX_ON_RETURN".as_ptr(), getpid());
    // SAFETY: `main` gets the arguments that were meant for it. `unsetenv` frees no string of the first environment.
    unsafe {
        let (Some(main), text) = (PROGRAMS_MAIN, getenv(name)) else { _exit(1) };
        // The programs that this one starts have nothing to tell.
        unsetenv(name);
        let status = main(count, arguments, environment);
        if !text.is_null() && getpid() == first_process {
            dprintf(1, c"%s".as_ptr(), text);
        }
        status
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    _exit(1)
}
