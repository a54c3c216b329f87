//! The first process of a sandbox: a loop that serves the server's requests. When it exits, the kernel ends every
//! other process in the sandbox.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::fs::{Gid, Uid};
use rustix::process::{self, DumpableBehavior};
use rustix::thread::{self, CapabilitySet};

use super::children::Children;
use super::network::{Network, SpareNetworks};
use super::seal::{self, SealSpec};
use super::sys::{exit_after, set_capabilities, set_signal, signal_all};
use super::{files, mounts, seccomp, session, spawn};
use crate::error::{Context, Result, check_errno};
use crate::protocol::{InitReply, InitRequest, Origin, ProcessFds, ProcessId, Report, Start};
use crate::{Disk, Extent, Layout, Wanted, transport};

/// What init uses between setup steps: it collects files whatever their mode. Holding a capability that the job
/// lacks also stops the job from tracing or renicing init.
const USUAL_CAPABILITIES: CapabilitySet = CapabilitySet::DAC_READ_SEARCH;

/// What is the same for all of a keeper's sandboxes, worked out once.
pub struct InitConfig {
    pub disk: Disk,
    pub is_session: bool,
    hidden_in_proc: Vec<(String, bool)>,
    filter: Vec<u64>,
    spare_networks: SpareNetworks,
}

impl InitConfig {
    pub fn new(layout: &Layout) -> Result<Self> {
        let hidden_in_proc =
            if layout.system_facts { mounts::proc_entries_to_hide().context("list /proc")? } else { vec![] };
        Ok(Self {
            disk: layout.disk,
            is_session: layout.is_session,
            hidden_in_proc,
            filter: seccomp::job_filter()?,
            spare_networks: SpareNetworks::new()?,
        })
    }
}

struct Init<'a> {
    control: &'a UnixStream,
    config: &'a InitConfig,
    network: Network,
    seal_spec: SealSpec,
    /// What init can take up again to prepare a process or to reset.
    permitted: CapabilitySet,
    children: Children,
    /// Some of the job's files did not fit, so no process may start.
    lacks_files: bool,
    /// A `ReadFiles` that waits for the job's processes to end.
    pending_read: Option<Vec<Wanted>>,
}

pub fn main(config: &InitConfig, user_id: u32, control: UnixStream) -> ! {
    exit_after(&control, Init::set_up(config, user_id, &control).and_then(Init::serve_and_clean_up))
}

impl<'a> Init<'a> {
    fn set_up(config: &'a InitConfig, user_id: u32, control: &'a UnixStream) -> Result<Self> {
        set_signal(libc::SIGCHLD, libc::SIG_DFL);
        rustix::stdio::dup2_stdin(io::stderr()).context("close the keeper's socket")?;
        check_errno(seal::unshare(seal::SHARED_WITH_INIT & !libc::CLONE_NEWNET)).context("create namespaces")?;
        // Change user before mounting, so that the job owns its directories and files.
        let (uid, gid) = (Uid::from_raw(user_id), Gid::from_raw(user_id));
        thread::set_thread_res_gid(gid, gid, gid).context("change group")?;
        thread::set_thread_res_uid(uid, uid, uid).context("change user")?;
        process::set_dumpable_behavior(DumpableBehavior::Dumpable).context("stay dumpable")?;
        mounts::mount_proc(&config.hidden_in_proc)?;
        mounts::mount_scratch(config.disk, config.is_session)?;
        if config.is_session {
            mounts::mount_terminals()?;
        }
        let network = config.spare_networks.enter()?;
        let permitted = thread::capabilities(None).context("read capabilities")?.permitted;
        set_capabilities(USUAL_CAPABILITIES, permitted)?;
        Ok(Self {
            control,
            config,
            network,
            seal_spec: spawn::seal_spec(user_id, &config.filter)?,
            permitted,
            children: Children::new(config.is_session)?,
            lacks_files: false,
            pending_read: None,
        })
    }

    fn serve_and_clean_up(mut self) -> Result<()> {
        let ended = self.serve();
        self.children.kill_all();
        // The server may still hold sockets in a session's network.
        if !self.config.is_session {
            self.config.spare_networks.give_back(&self.network);
        }
        ended
    }

    /// Returns only with an error, which is EOF when the server has dropped the sandbox.
    fn serve(&mut self) -> Result<()> {
        loop {
            if self.children.supervise(self.control.as_fd())? {
                let (request, fds) = transport::read_with_fds(self.control).context("read from the server")?;
                self.handle(request, fds)?;
            }
            if let Some(wanted) = self.pending_read.take_if(|_| !self.children.may_run_job_code()) {
                self.reply(InitReply::Files(wanted.iter().map(files::collect).collect()))?;
            }
        }
    }

    fn handle(&mut self, request: InitRequest, fds: Vec<OwnedFd>) -> Result<()> {
        match request {
            // A session's own processes can kill a new one half-way. That fails one call, whose socket closes.
            InitRequest::Prepare { id, origin: task @ Origin::Task(_) } => _ = self.prepare(id, task, fds),
            InitRequest::Prepare { id, origin } => self.prepare(id, origin, fds)?,
            InitRequest::PutFiles(files) => {
                let all_fit = self.note_written(files::write_all(&files))?;
                self.reply(InitReply::FilesPlaced { all_fit })?;
            }
            InitRequest::CopyFile { path, offset, length } => {
                let file = fds.into_iter().next().ok_or(io::ErrorKind::InvalidData).context("receive a file")?;
                self.note_written(files::copy(&path, &Extent { file: Arc::new(file.into()), offset, length }))?;
            }
            InitRequest::Start(start) => {
                self.children.announce_start(start.id);
                self.start(start)?;
            }
            InitRequest::ReadFiles(wanted) => self.pending_read = Some(wanted),
            InitRequest::Reset => self.reset()?,
            InitRequest::Run(files, start, wanted) => {
                self.permitted = USUAL_CAPABILITIES;
                set_capabilities(USUAL_CAPABILITIES, self.permitted)?;
                self.note_written(files::write_all(&{ files }))?;
                self.start(start)?;
                self.pending_read = Some(wanted);
            }
            InitRequest::Open(endpoint) => _ = session::open(&endpoint, &fds),
            InitRequest::Pause(is_paused) => signal_all(if is_paused { libc::SIGSTOP } else { libc::SIGCONT }),
        }
        Ok(())
    }

    fn prepare(&mut self, id: ProcessId, origin: Origin, fds: Vec<OwnedFd>) -> Result<()> {
        let fds =
            ProcessFds::from_list(fds, &origin).ok_or(io::ErrorKind::InvalidData).context("receive descriptors")?;
        let is_beside_job = self.children.may_run_job_code();
        // A fork arrives through a process that shares the template's memory and may be the job's user. A job that
        // signalled that process would break the template for every other job.
        if matches!(origin, Origin::Template) && is_beside_job {
            return Err(io::Error::other("another process is running in the sandbox")).context("fork the template");
        }
        let sealed =
            self.with_all_capabilities(|| spawn::sealed_process(&self.seal_spec, &origin, &fds, is_beside_job))?;
        if self.config.is_session {
            session::lower_priority(sealed.pid)?;
            if self.seal_spec.user_namespace < 0 {
                self.seal_spec.user_namespace =
                    self.with_all_capabilities(|| session::user_namespace_of(sealed.pid))?;
            }
        }
        self.children.add(id, sealed, fds.socket, !matches!(origin, Origin::Runtime(_)));
        Ok(())
    }

    fn start(&mut self, start: Start) -> Result<()> {
        if self.lacks_files {
            self.children.fail_to_start(start.id, libc::SIGXFSZ);
            return Ok(());
        }
        self.children.start(start)
    }

    /// Returns whether the files all fit.
    fn note_written(&mut self, written: io::Result<()>) -> Result<bool> {
        let all_fit = match written {
            Ok(()) => true,
            Err(_) if files::is_disk_full() => false,
            Err(cause) => return Err(cause).context("write the job's files"),
        };
        self.lacks_files |= !all_fit;
        Ok(all_fit)
    }

    fn reset(&mut self) -> Result<()> {
        self.children.kill_all();
        let new_network = self.with_all_capabilities(|| {
            check_errno(seal::unshare(libc::CLONE_NEWIPC)).context("replace the IPC namespace")?;
            mounts::unmount_scratch().and_then(|()| mounts::mount_scratch(self.config.disk, false))?;
            // A port that one case left in TIME_WAIT could not be bound by the next.
            (!self.network.is_untouched()).then(|| self.config.spare_networks.enter()).transpose()
        })?;
        if let Some(network) = new_network {
            self.network = network;
        }
        self.lacks_files = false;
        self.reply(InitReply::WasReset)
    }

    /// `work` must touch no path that the job can change.
    fn with_all_capabilities<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        set_capabilities(self.permitted, self.permitted)?;
        let result = work();
        set_capabilities(USUAL_CAPABILITIES, self.permitted)?;
        result
    }

    fn reply(&self, reply: InitReply) -> Result<()> {
        transport::write(self.control, &Report::Ok(reply)).context("write to the server")
    }
}
