use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixDatagram};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::process::{Handle, Outputs, SessionProcess, resize_terminal};
use crate::cgroup::Cgroup;
use crate::control::{Control, REQUEST_TIMEOUT};
use crate::error::{Context, Error, Result};
use crate::lease::Lease;
use crate::process::WaitingProcess;
use crate::protocol::{Endpoint, InitRequest, Origin, ProcessFds, Start, Task};
use crate::stdin::{Stdin, StdinKind};
use crate::streams::both_ways;
use crate::{Command, FileOperation, Launch, Occupant, Sandbox, StopSignal, transport};

/// Init times every process, and a session's may run for as long as the session lasts.
const NO_WALL_TIME: Duration = Duration::from_secs(10 * 365 * 86_400);

/// A sandbox whose processes come and go. They share one cgroup and one user namespace, and what one leaves running
/// goes on. Dropping it ends them all.
pub struct Session {
    /// `None` once it has ended.
    control: Arc<Mutex<Option<Control>>>,
    next_process_id: AtomicU64,
    lease: Arc<Lease>,
}

/// What a process's standard streams are.
#[derive(Clone, Copy, PartialEq)]
pub enum Wiring {
    Pipes,
    /// Its standard input is a socket, on which it can reply.
    Socket,
    Terminal {
        columns: u16,
        rows: u16,
    },
}

/// Each is 0 on a host with weak limits.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu_time: Duration,
    pub peak_memory_bytes: u64,
    /// How many of its processes the kernel has killed for want of memory.
    pub oom_kills: u64,
}

impl Session {
    /// `sandbox` must be new, and of a session's layout. If a template's fork waits in it, that is given `message`, as
    /// by [`Launch::Resume`], and returned. It is wired to a socket.
    pub async fn start(
        sandbox: Sandbox,
        memory_bytes: u64,
        tasks: u64,
        message: Vec<u8>,
    ) -> Result<(Self, Option<SessionProcess>)> {
        let Sandbox { control, occupant, waiting, .. } = sandbox;
        let first = waiting.ok_or(io::ErrorKind::InvalidInput).context("start a session")?;
        first.lease.cgroup().map_or(Ok(()), |cgroup| cgroup.limit(memory_bytes, tasks))?;
        let control = Arc::new(Mutex::new(Some(control)));
        let session = Self { control, next_process_id: (first.id + 1).into(), lease: first.lease.clone() };
        let Occupant::Fork(_) = occupant else { return Ok((session, None)) };
        session.send(vec![(start(&first, message), Fds::None)]).await?;
        let process = started(first, None).await?;
        Ok((session, Some(process)))
    }

    /// A `directory` is absolute, or relative to the home folder.
    pub async fn spawn(&self, command: Command, directory: String, wiring: Wiring) -> Result<SessionProcess> {
        let has_terminal = matches!(wiring, Wiring::Terminal { .. });
        self.perform(Task::Execute { command, directory, has_terminal }, wiring).await
    }

    pub async fn operate_on_files(&self, operation: FileOperation) -> Result<SessionProcess> {
        self.perform(Task::Files(operation), Wiring::Pipes).await
    }

    async fn perform(&self, task: Task, wiring: Wiring) -> Result<SessionProcess> {
        let id = self.next_process_id.fetch_add(1, Ordering::Relaxed);
        let stdin = if wiring == Wiring::Socket { StdinKind::Socket } else { StdinKind::Pipe };
        let (process, mut fds) = WaitingProcess::new(id, self.lease.clone(), stdin, false)?;
        let mut terminal = None;
        if let Wiring::Terminal { columns, rows } = wiring {
            let [master, slave] = self.open(Endpoint::Terminal).await?;
            let copy = || slave.try_clone().context("copy a descriptor");
            (fds.stdin, fds.stdout, fds.stderr) = (copy()?, copy()?, copy()?);
            let (input, output) = both_ways(master)?;
            resize_terminal(&input, columns, rows)?;
            terminal = Some((input, Outputs([Some(output), None])));
        }
        let prepare = InitRequest::Prepare { id, origin: Origin::Task(task) };
        self.send(vec![(prepare, Fds::Process(fds)), (start(&process, Vec::new()), Fds::None)]).await?;
        process.socket.until_ready().await?;
        started(process, terminal).await
    }

    /// Connects to a port of the session's own loopback interface.
    pub async fn connect(&self, port: u16) -> Result<TcpStream> {
        let attempt = async |address: IpAddr| {
            let connecting = self.socket(address).await?.connect((address, port).into());
            let connected = timeout(Duration::from_secs(5), connecting).await.context("connect")?;
            connected.context("connect")
        };
        match attempt(Ipv4Addr::LOCALHOST.into()).await {
            Ok(stream) => Ok(stream),
            Err(error) => attempt(Ipv6Addr::LOCALHOST.into()).await.or(Err(error)),
        }
    }

    /// Listens on a port of the session's own loopback interface.
    pub async fn listen(&self, port: u16) -> Result<TcpListener> {
        let socket = self.socket(Ipv4Addr::LOCALHOST.into()).await?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into()).and_then(|()| socket.listen(128)).context("listen")
    }

    async fn socket(&self, address: IpAddr) -> Result<TcpSocket> {
        let [socket] = self.open(Endpoint::TcpSocket { is_ipv6: address.is_ipv6() }).await?;
        rustix::io::ioctl_fionbio(&socket, true).context("set up a socket")?;
        Ok(TcpSocket::from_std_stream(socket.into()))
    }

    async fn open<const COUNT: usize>(&self, endpoint: Endpoint) -> Result<[OwnedFd; COUNT]> {
        let (socket, inits_socket) = transport::packet_pair().context("create a socket")?;
        self.send(vec![(InitRequest::Open(endpoint), Fds::One(inits_socket))]).await?;
        rustix::io::ioctl_fionbio(&socket, true).context("set up a socket")?;
        let socket = UnixDatagram::from_std(socket.into()).context("watch a socket")?;
        let receive = socket.async_io(Interest::READABLE, || transport::receive_packet(&socket, &mut [0; 8]));
        let action = "open a socket or a terminal in the session";
        let ((), fds) = timeout(REQUEST_TIMEOUT, receive).await.context(action)?.context(action)?;
        fds.try_into().map_err(|_| Error::unexpected_reply())
    }

    /// Sends every process SIGSTOP or SIGCONT. A timer can wake a stopped process, so a pause is no limit.
    pub async fn pause(&self, is_paused: bool) -> Result<()> {
        self.send(vec![(InitRequest::Pause(is_paused), Fds::None)]).await
    }

    /// Ends every process, though others still hold the session.
    pub async fn end(&self) {
        self.control.lock().await.take();
    }

    pub fn is_alive(&self) -> bool {
        self.control.try_lock().map_or(true, |control| control.as_ref().is_some_and(Control::is_alive))
    }

    pub fn usage(&self) -> Usage {
        self.lease.cgroup().map_or_else(Usage::default, |cgroup| Usage {
            cpu_time: cgroup.cpu_time().unwrap_or_default(),
            peak_memory_bytes: cgroup.peak_memory_bytes().unwrap_or_default(),
            oom_kills: cgroup.oom_kills().unwrap_or_default(),
        })
    }

    /// What its processes and its files hold now.
    pub fn memory_bytes(&self) -> u64 {
        self.lease.cgroup().and_then(Cgroup::held_memory_bytes).unwrap_or(0)
    }

    /// In a task of its own, since a request that was cancelled half-way would break the socket for every other.
    async fn send(&self, requests: Vec<(InitRequest, Fds)>) -> Result<()> {
        let control = self.control.clone();
        let send = async move {
            let mut control = control.lock().await;
            let control = control.as_mut().ok_or_else(|| Error::Lost { action: "reach the session".into() })?;
            for (request, fds) in requests {
                let list = match &fds {
                    Fds::None => Vec::new(),
                    Fds::One(fd) => vec![fd.as_fd()],
                    Fds::Process(fds) => fds.to_list(),
                };
                control.send(&request, &list).await?;
            }
            Ok(())
        };
        tokio::spawn(send).await.context("finish a task")?
    }
}

/// The descriptors that go with a request.
enum Fds {
    None,
    One(OwnedFd),
    Process(ProcessFds),
}

fn start(process: &WaitingProcess, message: Vec<u8>) -> InitRequest {
    InitRequest::Start(Start {
        id: process.id,
        launch: Launch::Resume(message),
        wall_time: NO_WALL_TIME,
        watchdog: None,
        stop_signal: StopSignal::SigInt,
        max_tasks: None,
    })
}

async fn started(
    WaitingProcess { socket, stdin, outputs, .. }: WaitingProcess,
    terminal: Option<(tokio::net::unix::pipe::Sender, Outputs)>,
) -> Result<SessionProcess> {
    let (pid, pipes) = (socket.until_started().await?, Outputs(outputs.map(Some)));
    let (input, outputs, replies) = match (terminal, stdin) {
        (Some((input, outputs)), _) => (input, outputs, None),
        (None, Stdin::Pipe(input)) => (input, pipes, None),
        (None, Stdin::Socket(input, replies)) => (input, pipes, Some(replies)),
        (None, Stdin::File(_)) => return Err(io::ErrorKind::InvalidInput).context("start a session on a job's root"),
    };
    Ok(SessionProcess { pid, handle: Handle(socket), input, outputs, replies })
}
