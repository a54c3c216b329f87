use std::{fmt::Display, io};

/// We failed. What a job does is never an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action}: {cause}")]
    Failed { action: String, cause: io::Error },
    #[error("no cgroup can be had to limit memory, tasks and CPU: {0}")]
    NoCgroup(Box<Error>),
    #[error("the machine ran out of memory, and the kernel killed a job that was within its own limit")]
    HostOutOfMemory,
    /// What a keeper or an init reported.
    #[error("cannot set up the sandbox: {0}")]
    Setup(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) trait Context<T> {
    /// Names the action that failed, to follow "cannot".
    fn to(self, action: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn to(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Failed { action: action.to_string(), cause: cause.into() })
    }
}

/// Reads the result of a C call that returns -1 on failure.
pub(crate) fn os<T: From<i8> + PartialEq>(returned: T) -> io::Result<T> {
    if returned == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
