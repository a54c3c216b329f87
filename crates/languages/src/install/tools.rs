//! Runs the external programs that install packages: mmdebstrap, apt, micromamba, pip and npm.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::process::geteuid;

use super::error::{InstallError, Result};

const UTIL_LINUX: &str = "install util-linux, 2.38 or later";
const UIDMAP: &str = "an ordinary user needs it to unpack Debian's packages: sudo apt-get install uidmap";
const MMDEBSTRAP: &str = "install it, as in: sudo apt-get install mmdebstrap debian-archive-keyring";
const MICROMAMBA: &str =
    "it is one file: see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html";
const NAMESPACES: &str = "Run this as root, or allow user namespaces and give this user a range of ids, as in: \
                          sudo usermod --add-subuids 200000-265535 --add-subgids 200000-265535 $USER";
const LINES_KEPT: usize = 12;

pub enum Progress<'a> {
    Step(&'a str),
    /// A line of a tool's output.
    Detail(&'a str),
}

pub struct Tools {
    report: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Tools {
    pub fn new(report: Arc<dyn Fn(Progress) + Send + Sync>) -> Self {
        Self { report }
    }

    pub fn announce(&self, step: &str) {
        (self.report)(Progress::Step(step));
    }

    pub fn check(&self, needs_root: bool, needs_conda: bool) -> Result<()> {
        let programs = [
            ("unshare", UTIL_LINUX, true),
            ("setpriv", UTIL_LINUX, true),
            ("newuidmap", UIDMAP, !geteuid().is_root()),
            ("mmdebstrap", MMDEBSTRAP, needs_root),
            ("micromamba", MICROMAMBA, needs_conda),
        ];
        match programs.into_iter().find(|&(program, _, needed)| needed && which::which(program).is_err()) {
            Some((program, hint, _)) => Err(InstallError::MissingTool { program, hint }),
            None => self.run("make namespaces", NAMESPACES, &mut shell("true")),
        }
    }

    /// `step` names the action in an error, after "cannot".
    pub fn run(&self, step: &str, hint: &'static str, command: &mut Command) -> Result<()> {
        let (output, input) = io::pipe()?;
        let child = command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).spawn();
        // `command` still holds write ends of the pipe. Close them, or the output never reaches EOF.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = child.map_err(|_| InstallError::MissingTool { program: "setpriv", hint: UTIL_LINUX })?;
        let (mut last, mut is_full) = (VecDeque::new(), false);
        for line in BufReader::new(output).split(b'\n').map_while(io::Result::ok) {
            let line = String::from_utf8_lossy(&line).trim().to_owned();
            (self.report)(Progress::Detail(&line));
            is_full |= ["No space left", "enough free space", "ENOSPC"].iter().any(|sign| line.contains(sign));
            last.extend(Some(format!("  {line}")).filter(|_| !line.is_empty()));
            last.drain(..last.len().saturating_sub(LINES_KEPT));
        }
        if child.wait()?.success() {
            Ok(())
        } else if is_full {
            Err(InstallError::DiskFull)
        } else {
            Err(InstallError::Failed { step: step.into(), output: Vec::from(last).join("\n"), hint })
        }
    }

    /// Ignores failure, since the next installer deletes whatever is left.
    pub fn delete(&self, directory: &Path) {
        _ = self.run("delete", "", shell(r#"rm -rf --one-file-system "$1""#).arg(directory));
    }
}

/// Gives the directory `$root` the few devices that programs need, and none of the host's disks.
pub const MOUNT_DEVICES: &str = r#"mount -t tmpfs -o mode=755 dev "$root/dev"
    for device in null zero full random urandom; do touch "$root/dev/$device"; mount --bind /dev/$device "$root/dev/$device"; done
    mkdir -m 1777 "$root/dev/shm"; ln -s /proc/self/fd "$root/dev/fd"
    ln -s fd/0 "$root/dev/stdin"; ln -s fd/1 "$root/dev/stdout"; ln -s fd/2 "$root/dev/stderr""#;

/// Runs `script` as root, or as the root of a user namespace. Its mounts are its own, and all that it starts ends
/// when this thread does.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    if !geteuid().is_root() {
        command.args(["--map-auto", "--map-root-user"]);
    }
    // Jobs are other users, and must be able to read what is installed.
    command.args(["sh", "-ec", &format!("umask 022; PATH=$PATH:/usr/sbin:/sbin\n{script}"), "sh"]).env("LC_ALL", "C");
    command
}
