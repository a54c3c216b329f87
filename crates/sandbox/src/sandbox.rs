//! The server's side of one sandbox: files in, processes, files out.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use crate::cgroup::Cgroup;
use crate::control::{Control, REQUEST_TIMEOUT};
use crate::error::{Context, Error, Result};
use crate::lease::Lease;
use crate::process::WaitingProcess;
use crate::protocol::{InitReply, InitRequest, Origin, ProcessFds, ProcessId};
use crate::root::blocking;
use crate::stdin::StdinKind;
use crate::users::User;
use crate::{Collected, Command, Content, File, Launch, Limits, Process, Root, Template, Wanted};

/// The namespaces and scratch space of one job. Dropping it ends every process in it.
///
/// Its processes share files, a loopback interface and a user, so they can signal each other. Each has limits of its
/// own. When the last of them exits, everything that they left running is killed.
///
/// Once a call has failed or was cancelled, the sandbox may refuse all others.
pub struct Sandbox {
    pub(crate) control: Control,
    pub(crate) occupant: Occupant,
    /// The first process, which is prepared ahead of the job.
    pub(crate) waiting: Option<WaitingProcess>,
    last_process_id: ProcessId,
    /// No process runs past this time, apart from the moment that it takes to stop one.
    running_until: Instant,
    /// A process's descendants can outlive it, so its cgroup stays until the sandbox is empty.
    leases: Vec<Arc<Lease>>,
    user: Arc<User>,
    root: Arc<Root>,
}

/// What waits in a sandbox for its job.
#[derive(Clone)]
pub enum Occupant {
    /// A process that will execute any command.
    Empty,
    /// A fork of this template.
    Fork(Arc<Template>),
    /// This command, run with `TOLLBOX_WAIT` set. Once started up, it must write a byte to descriptor 3 and wait there.
    Started(Command),
}

impl Sandbox {
    /// Returns when the occupant is sealed inside and ready.
    pub async fn new(root: Arc<Root>, occupant: Occupant) -> Result<Self> {
        let user = Arc::new(root.host.users.take()?);
        // Starting a runtime can take seconds, and no job is waiting yet, so it gets only CPU time that no job wants.
        let has_idle_priority = matches!(occupant, Occupant::Started(_));
        let (its_root, its_user) = (root.clone(), user.clone());
        let (control, (process, fds)) = blocking(move || {
            let control = Control::start_init(&its_root, its_user.id)?;
            let stdin = if its_root.is_session { StdinKind::Socket } else { StdinKind::File };
            Ok((control, WaitingProcess::new(0, Lease::new(its_root, its_user)?.into(), stdin, has_idle_priority)?))
        })
        .await?;
        let mut sandbox = Self {
            control,
            occupant: occupant.clone(),
            waiting: None,
            last_process_id: process.id,
            running_until: Instant::now(),
            leases: Vec::new(),
            user,
            root,
        };
        sandbox.waiting = Some(sandbox.prepare(process, fds, occupant).await?);
        Ok(sandbox)
    }

    /// False if the sandbox or its occupant died while it waited.
    pub fn is_alive(&self) -> bool {
        self.control.is_alive() && self.waiting.as_ref().is_none_or(WaitingProcess::is_alive)
    }

    /// The private memory of the waiting occupant, or 0 if there is no cgroup to measure it.
    pub fn memory_bytes(&self) -> u64 {
        let cgroup = self.waiting.as_ref().and_then(|process| process.lease.cgroup());
        cgroup.and_then(Cgroup::private_memory_bytes).unwrap_or(0)
    }

    /// Creates these files, none of which may exist yet.
    ///
    /// Returns false if they did not fit on the disk. Until the next reset, each process then ends by `SIGXFSZ`
    /// before it has run.
    pub async fn put_files(&mut self, files: Vec<File>) -> Result<bool> {
        self.control.send(&InitRequest::PutFiles(files), &[]).await?;
        match self.control.receive(REQUEST_TIMEOUT).await? {
            InitReply::FilesPlaced { all_fit } => Ok(all_fit),
            _ => Err(Error::unexpected_reply()),
        }
    }

    /// Starts a process whose standard input is a pipe, and returns when its clock has started.
    ///
    /// [`Launch::Resume`] starts another instance of the occupant each time. A template's fork is refused while
    /// another process runs in the sandbox.
    pub async fn spawn(&mut self, launch: Launch, limits: Limits) -> Result<Process> {
        let waiting = self.process_for(&launch, StdinKind::Pipe, [None, None]).await?;
        let (process, start) = waiting.into_process(launch, Content::default(), limits).await?;
        self.control.send(&InitRequest::Start(start), &[]).await?;
        if let Err(error) = process.until_started().await {
            return Err(self.control.explain(error).await);
        }
        self.running_until = self.running_until.max(Instant::now() + limits.wall_time);
        Ok(process)
    }

    /// Waits until no process is running, and then returns the files that match each of `wanted`.
    pub async fn read_files(&mut self, wanted: Vec<Wanted>) -> Result<Vec<Collected>> {
        self.control.send(&InitRequest::ReadFiles(wanted), &[]).await?;
        let longest_run = self.running_until.saturating_duration_since(Instant::now());
        match self.control.receive(longest_run + REQUEST_TIMEOUT).await? {
            InitReply::Files(collected) => Ok(collected),
            _ => Err(Error::unexpected_reply()),
        }
    }

    /// Kills every process, and replaces the scratch space, the IPC namespace and a network that was used.
    ///
    /// This is for the next case of the same job, and never for another job: init has seen this job's data.
    pub async fn reset(&mut self) -> Result<()> {
        self.waiting = None;
        self.control.send(&InitRequest::Reset, &[]).await?;
        let InitReply::WasReset = self.control.receive(REQUEST_TIMEOUT).await? else {
            return Err(Error::unexpected_reply());
        };
        self.leases.clear();
        self.running_until = Instant::now();
        Ok(())
    }

    /// The waiting process if it can take `launch` and has this kind of input, or else a new one. `given` take the place
    /// of its standard input and output.
    pub(crate) async fn process_for(
        &mut self,
        launch: &Launch,
        stdin: StdinKind,
        given: [Option<BorrowedFd<'_>>; 2],
    ) -> Result<WaitingProcess> {
        let occupant = match (launch, &self.occupant) {
            (Launch::Resume(_), Occupant::Empty) => {
                return Err(io::Error::other("the sandbox has none")).context("resume a runtime");
            }
            (Launch::Command(_), Occupant::Fork(_) | Occupant::Started(_)) => {
                self.waiting = None;
                Occupant::Empty
            }
            (_, occupant) => occupant.clone(),
        };
        let fits = |process: &WaitingProcess| process.stdin_kind() == stdin && given.iter().all(Option::is_none);
        if let Some(process) = self.waiting.take().filter(fits) {
            return Ok(process);
        }
        // With no process left that holds a lease, init kills whatever is still in these cgroups.
        if self.leases.iter().all(|lease| Arc::strong_count(lease) == 1) {
            self.leases.clear();
        }
        self.last_process_id += 1;
        let (id, root, user) = (self.last_process_id, self.root.clone(), self.user.clone());
        let (process, mut fds) =
            blocking(move || WaitingProcess::new(id, Lease::new(root, user)?.into(), stdin, false)).await?;
        for (own, given) in [&mut fds.stdin, &mut fds.stdout].into_iter().zip(given) {
            if let Some(given) = given {
                *own = given.try_clone_to_owned().context("copy a descriptor")?;
            }
        }
        self.prepare(process, fds, occupant).await
    }

    async fn prepare(
        &mut self,
        process: WaitingProcess,
        mut fds: ProcessFds,
        occupant: Occupant,
    ) -> Result<WaitingProcess> {
        self.leases.push(process.lease.clone());
        let origin = match occupant {
            Occupant::Empty => Origin::Init,
            Occupant::Started(command) => Origin::Runtime(command),
            Occupant::Fork(template) => {
                fds.template = Some(template.socket.try_clone().context("copy a descriptor")?);
                Origin::Template
            }
        };
        self.control.send(&InitRequest::Prepare { id: process.id, origin }, &fds.to_list()).await?;
        // Our copies would hide the EOF that tells of a dead init.
        drop(fds);
        match process.socket.until_ready().await {
            Ok(()) => Ok(process),
            Err(error) => Err(self.control.explain(error).await),
        }
    }
}
