//! The code of the processes below the server.
//!
//! ```text
//! server
//! └─ keeper       one for each root. Has capabilities in a user namespace of its own, and never sees a job's data
//!    ├─ template  a started runtime; forks into sandboxes, and never sees a job's data
//!    └─ init      the first process of one sandbox. Serves the server's requests for files and processes
//!       └─ job    one or more processes, each sealed: own user namespace, no capabilities, seccomp, cgroup
//! ```
//!
//! Each ends when the server's end of its socket closes, so none outlives the server.

mod abi;
mod abi_check;
mod children;
mod file_tool;
mod files;
mod init;
mod keeper;
mod mounts;
mod network;
mod rootfs;
pub mod seal;
mod seccomp;
mod session;
mod spawn;
mod sys;

/// In the environment of a process that is to be a keeper.
pub const KEEPER_VARIABLE: &str = "_TOLLBOX_KEEPER";

/// Runs before `main`, so that any program linking this crate can be its own keeper, with no thread yet started.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn become_keeper_if_marked() {
        if std::env::var_os(KEEPER_VARIABLE).is_some() {
            keeper::main()
        }
    }
    become_keeper_if_marked
};
