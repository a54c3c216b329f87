//! How init gets a sealed process into its sandbox, as a fork of itself or of a template.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit};

use super::rootfs::INNER_ID;
use super::seal::{self, SealSpec};
use super::session;
use super::sys::{execute, exit, fork, unblock_signals};
use crate::error::{Context, Result};
use crate::protocol::{Origin, ProcessFds};
use crate::transport;

const _: () = assert!(seal::MAX_FDS == transport::MAX_FDS);

/// A running process of the job can stop the new one with SIGSTOP. Init enforces no limit while it is blocked on the
/// channel, and would not even see the server drop the sandbox.
const CHANNEL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct SealedProcess {
    pub pid: Pid,
    /// The other end is the process's descriptor 3, on which it waits to be started.
    pub channel: UnixStream,
}

pub fn seal_spec(user_id: u32, filter: &[u64]) -> Result<SealSpec> {
    let mut spec =
        SealSpec { id: user_id, id_map: [b' '; _], user_namespace: -1, filter_length: filter.len(), filter: [0; _] };
    write!(&mut spec.id_map[..], "{INNER_ID} {user_id} 1").context("format the user map")?;
    spec.filter[..filter.len()].copy_from_slice(filter);
    Ok(spec)
}

/// Returns when the new process is sealed.
pub fn sealed_process(
    spec: &SealSpec,
    origin: &Origin,
    fds: &ProcessFds,
    is_beside_job: bool,
) -> Result<SealedProcess> {
    let (mut channel, its_channel) = UnixStream::pair().context("create a socket")?;
    if is_beside_job {
        channel.set_read_timeout(Some(CHANNEL_TIMEOUT)).context("set a timeout")?;
        channel.set_write_timeout(Some(CHANNEL_TIMEOUT)).context("set a timeout")?;
    }
    let init = process::pidfd_open(process::getpid(), PidfdFlags::empty()).context("open a pidfd")?;
    let mut seal_fds =
        vec![init.as_fd(), its_channel.as_fd(), fds.stdin.as_fd(), fds.stdout.as_fd(), fds.stderr.as_fd()];
    seal_fds.extend(fds.cgroups.iter().map(AsFd::as_fd));
    if let Some(template) = &fds.template {
        // SAFETY: `SealSpec` is integers with no padding between them.
        let bytes = unsafe { std::slice::from_raw_parts((&raw const *spec).cast(), size_of::<SealSpec>()) };
        transport::send(template, bytes, &seal_fds).context("write to the template")?;
    } else if fork(0)?.is_none() {
        unblock_signals();
        seal::enter(spec, &seal_fds.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>());
        // SAFETY: sealing left the channel here, and nothing else owns it.
        proceed(origin, unsafe { UnixStream::from_raw_fd(seal::CHANNEL) })
    }
    drop(its_channel);

    let mut answer = [0; 4];
    channel.read_exact(&mut answer).context("start the job's process")?;
    let answer = i32::from_ne_bytes(answer);
    let Some(pid) = Pid::from_raw(answer.max(0)) else {
        let failed_step = io::read_to_string(channel).unwrap_or_default();
        return Err(io::Error::from_raw_os_error(-answer)).context(failed_step);
    };
    // The kernel counts these for the server's user too, so one job could use up every other's.
    for (resource, max) in [(Resource::Sigpending, 1024), (Resource::Msgqueue, 100 << 10)] {
        let max = process::getrlimit(resource).maximum.into_iter().chain([max]).min();
        process::prlimit(Some(pid), resource, Rlimit { current: max, maximum: max }).context("set a resource limit")?;
    }
    Ok(SealedProcess { pid, channel })
}

/// What a fork of init does once it is sealed.
fn proceed(origin: &Origin, channel: UnixStream) -> ! {
    match origin {
        Origin::Runtime(command) => {
            let mut command = command.clone();
            command.env.insert("TOLLBOX_WAIT".into(), "1".into());
            execute(&command)
        }
        Origin::Task(task) => {
            _ = io::read_to_string(channel);
            session::perform(task)
        }
        Origin::Init | Origin::Template => match transport::read(channel) {
            Ok(command) => execute(&command),
            Err(_) => exit(1),
        },
    }
}
