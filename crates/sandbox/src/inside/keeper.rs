//! The keeper builds a root once, and then starts an init or a template for each request.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{Gid, Mode, Uid};
use rustix::process::{self, Resource, Rlimit, WaitOptions};
use rustix::thread::{self, CapabilitiesSecureBits};

use super::init::{self, InitConfig};
use super::sys::{close_from, execute, exit, exit_after, fork, reset_signals, set_signal};
use super::{mounts, rootfs, seal, seccomp};
use crate::error::{Context, Result, check_errno};
use crate::protocol::{KeeperReply, KeeperRequest, KeeperSetup, Report, TemplateFds};
use crate::{Command, transport};

const STACK_BYTES: u64 = 256 << 20;
const OPEN_FILES: u64 = 4096;

pub fn main() -> ! {
    // SAFETY: the server started us with these two sockets as standard input and output, and nothing else owns them.
    let (requests, control) = unsafe { (OwnedFd::from_raw_fd(0), UnixStream::from_raw_fd(1)) };
    exit_after(&control, set_up(&control).and_then(|config| serve(&requests, config)))
}

fn set_up(control: &UnixStream) -> Result<InitConfig> {
    close_from(3)?;
    // Occupy descriptor 3. Sealing moves a job's descriptors to 0 to 3, so none that we receive may have those numbers.
    std::mem::forget(rustix::io::dup(io::stderr()).context("hold a descriptor")?);
    reset_signals();
    thread::set_name(c"tollbox").context("name the keeper")?;
    process::umask(Mode::from(0o022));
    process::setsid().context("leave the server's terminal")?;
    check_errno(seal::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWPID | seal::SHARED_WITH_INIT))
        .context("create namespaces")?;
    reply(control, KeeperReply::NamespacesCreated)?;
    let KeeperSetup { layout, drop_groups } = transport::read(control).context("read from the server")?;

    // Only a child can enter the new PID namespace. Its parent stays, for the server to wait on.
    if let Some(keeper) = fork(0)? {
        close_from(0)?;
        _ = process::waitpid(Some(keeper), WaitOptions::empty());
        exit(0);
    }
    // Open the mounts before changing user: only the server's user can reach toolchains in a private home directory.
    let sources = rootfs::open_sources(&layout)?;
    switch_to_keeper_user(drop_groups)?;
    rootfs::build_and_enter(&layout, sources)?;
    rustix::system::sethostname(b"sandbox").context("set the host name")?;
    // No core dumps, and no priority above other jobs', whatever the server itself is allowed.
    let none = [Resource::Core, Resource::Rtprio, Resource::Nice].map(|resource| (resource, 0));
    for (resource, value) in [(Resource::Stack, STACK_BYTES), (Resource::Nofile, OPEN_FILES)].into_iter().chain(none) {
        let value = process::getrlimit(resource).maximum.map_or(value, |maximum| maximum.min(value));
        // Programs that recurse deeply raise their stack limit first; the memory limit holds them either way.
        let maximum = if resource == Resource::Stack { process::getrlimit(resource).maximum } else { Some(value) };
        process::setrlimit(resource, Rlimit { current: Some(value), maximum }).context("set a resource limit")?;
    }
    let config = InitConfig::new(&layout)?;
    seccomp::install_allow_list(layout.is_session)?;
    set_signal(libc::SIGCHLD, libc::SIG_IGN);
    reply(control, KeeperReply::Ready)?;
    Ok(config)
}

fn reply(control: &UnixStream, reply: KeeperReply) -> Result<()> {
    transport::write(control, &Report::Ok(reply)).context("write to the server")
}

fn switch_to_keeper_user(drop_groups: bool) -> Result<()> {
    if drop_groups {
        thread::set_thread_groups(&[]).context("drop supplementary groups")?;
    }
    thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT).context("change group")?;
    thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT).context("change user")?;
    // Templates join an init's namespaces, which needs ptrace access to it.
    process::set_dumpable_behavior(process::DumpableBehavior::Dumpable).context("stay dumpable")?;
    // Inits and jobs take their own user first, and drop their capabilities when they no longer need them.
    thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP).context("keep capabilities")
}

fn serve(requests: &OwnedFd, config: InitConfig) -> Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let (request, mut fds) = transport::receive_packet(requests, &mut buffer).context("read from the server")?;
        // If a process cannot be started, its descriptors close, and that one request fails.
        match request {
            KeeperRequest::StartTemplate(command) => {
                if let Some(fds) = TemplateFds::from_list(fds)
                    && let Ok(None) = fork(0)
                {
                    become_template(command, fds, &config)
                }
            }
            KeeperRequest::StartInit { user_id } => {
                if let Some(control) = fds.pop()
                    && let Ok(None) = fork(libc::CLONE_NEWPID)
                {
                    init::main(&config, user_id, control.into())
                }
            }
        }
    }
}

fn become_template(mut command: Command, fds: TemplateFds, config: &InitConfig) -> ! {
    let TemplateFds { socket, stdin, output, cgroups } = fds;
    set_signal(libc::SIGCHLD, libc::SIG_DFL);
    command.env.insert("LD_PRELOAD".into(), rootfs::SHIM_PATH.into());
    command.env.insert("TOLLBOX_TEMPLATE".into(), "1".into());
    // Libraries write caches as they load. Those go in a scratch space that no job sees.
    if cgroups.iter().all(|cgroup| seal::write_all(cgroup.as_raw_fd(), b"0"))
        && seal::unshare(libc::CLONE_NEWNS) == 0
        && mounts::mount_scratch(config.disk, config.is_session).is_ok()
        && process::chdir(seal::WORK_DIR).is_ok()
        && seal::keep_only([&stdin, &output, &output, &socket].map(AsRawFd::as_raw_fd)).is_ok()
    {
        execute(&command)
    }
    exit(1)
}
