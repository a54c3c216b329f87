use std::{fmt::Display, io};

/// A failure of tollbox or of the host. What a job does is never an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {cause}")]
    Failed { action: String, cause: io::Error },
    /// A keeper, a template or an init died. A new sandbox may well work, which is true of no other error.
    #[error("cannot {action}: the process at the other end is gone")]
    Lost { action: String },
    #[error("no cgroup can be had to limit memory, tasks and CPU: {0}")]
    NoCgroup(Box<Error>),
    #[error("the machine ran out of memory, and the kernel killed a job that was within its own limit")]
    HostOutOfMemory,
    /// A keeper or an init reported this failure.
    #[error("cannot set up the sandbox: {0}")]
    Setup(String),
}

impl Error {
    pub(crate) fn unexpected_reply() -> Self {
        Self::Failed { action: "understand the sandbox's reply".into(), cause: io::ErrorKind::InvalidData.into() }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) trait Context<T> {
    /// Names the action that failed, to follow "cannot".
    fn context(self, action: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: impl Display) -> Result<T> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        self.map_err(Into::into).map_err(|cause| match cause.kind() {
            // Only a socket or a pipe whose peer has closed it gives these.
            BrokenPipe | ConnectionReset | UnexpectedEof => Error::Lost { action: action.to_string() },
            _ => Error::Failed { action: action.to_string(), cause },
        })
    }
}

/// Reads the result of a C call that returns -1 on failure.
pub(crate) fn check_errno<T: From<i8> + PartialEq>(returned: T) -> io::Result<T> {
    if returned == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
