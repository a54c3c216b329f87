use deadpool_postgres::PoolError;

/// API callers may see the message. So an error that comes after start-up names no user or address, and quotes no row.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn timed_out() -> Error {
    Error("the database did not answer".into())
}

/// The migrations that a store of this `format` has not had.
pub fn pending_migrations<'a>(migrations: &'a [&'a str], format: usize) -> Result<&'a [&'a str]> {
    let latest = migrations.len();
    let too_new = || Error(format!("a newer tollbox wrote it (format {format}; this one reads up to {latest})"));
    migrations.get(format..).ok_or_else(too_new)
}

/// Joins an error's message with its sources' messages. The driver puts the useful detail in the sources.
pub fn with_causes(error: &dyn std::error::Error) -> Error {
    let with_causes = std::iter::successors(Some(error), |&error| error.source());
    Error(with_causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        error.as_db_error().map_or_else(|| with_causes(&error), |error| Self(error.message().into()))
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        tracing::warn!(cause = %with_causes(&error), "cannot connect to the database");
        Self("the database cannot be reached".into())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
    }
}
