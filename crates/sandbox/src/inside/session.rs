//! What init and its forks do only in a session.

use std::io::{self, Write};
use std::os::fd::{AsFd, IntoRawFd, OwnedFd, RawFd};
use std::{env, fs};

use rustix::net::{self, AddressFamily, SocketType};
use rustix::process::{self, Pid};
use rustix::pty::{self, OpenptFlags};

use super::file_tool;
use super::sys::{execute, exit};
use crate::error::{Context, Result};
use crate::protocol::{Endpoint, Task};
use crate::{Command, transport};

const NICENESS: i32 = 10;

/// Jobs then come first even where the `cpu` controller is not delegated.
pub fn lower_priority(pid: Pid) -> Result<()> {
    let niceness = NICENESS.max(process::getpriority_process(Some(pid)).context("read a priority")?);
    process::setpriority_process(Some(pid), niceness).context("lower a priority")
}

/// The descriptor stays open for as long as init lives.
pub fn user_namespace_of(pid: Pid) -> Result<RawFd> {
    Ok(fs::File::open(format!("/proc/{pid}/ns/user")).context("open the user namespace")?.into_raw_fd())
}

pub fn open(endpoint: &Endpoint, reply_to: &[OwnedFd]) -> io::Result<()> {
    let opened = match *endpoint {
        Endpoint::TcpSocket { is_ipv6 } => {
            let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
            vec![net::socket(family, SocketType::STREAM, None)?]
        }
        Endpoint::Terminal => {
            let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
            let master = pty::openpt(flags)?;
            pty::unlockpt(&master)?;
            let slave = pty::ioctl_tiocgptpeer(&master, flags)?;
            vec![master, slave]
        }
    };
    let fds = Vec::from_iter(opened.iter().map(AsFd::as_fd));
    reply_to.iter().try_for_each(|socket| transport::send_packet(socket, &(), &fds))
}

/// Runs in a sealed process.
pub fn perform(task: &Task) -> ! {
    match task {
        Task::Files(operation) => exit(file_tool::run(operation).is_err().into()),
        Task::Execute { command, directory, has_terminal } => {
            if *has_terminal {
                _ = process::ioctl_tiocsctty(io::stdin());
            }
            if let Err(error) = env::set_current_dir(directory) {
                _ = writeln!(io::stderr(), "cannot enter {directory}: {error}");
                exit(126)
            }
            // Here `/proc/self/exe` is the server's binary, on a mount that is not read-only. So a program that the
            // caller chose, which could name that as its interpreter, is started by the root's own shell.
            let shell = ["/bin/sh", "-c", r#"unset PWD; exec "$@""#, "sh"].map(String::from);
            execute(&Command { argv: [&shell[..], &command.argv].concat(), env: command.env.clone() })
        }
    }
}
