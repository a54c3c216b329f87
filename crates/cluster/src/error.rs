use std::io;
use std::path::PathBuf;

use async_nats::jetstream::context::CreateStreamError;
use async_nats::{ConnectError, SubscribeError};

use crate::wire::MAX_MESSAGE_BYTES;

/// Why a gateway or a worker cannot start or go on. No message quotes a URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--queue-url must look like nats://USER:PASSWORD@HOST:4222, or tls://…")]
    Url,
    #[error("cannot use the credentials in {}: {cause}", path.display())]
    Credentials { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}", path.display())]
    Certificate { path: PathBuf, cause: io::Error },
    #[error("cannot connect to the queue: {0}")]
    Connect(ConnectError),
    #[error("the NATS server's max_payload must be at least {MAX_MESSAGE_BYTES}")]
    MaxPayload,
    #[error(
        "cannot use the queue: {0}; the NATS server needs JetStream (`nats-server -js`), and this user a gateway's \
         permissions"
    )]
    Stream(CreateStreamError),
    #[error(transparent)]
    Subscribe(#[from] SubscribeError),
    #[error("`{0}` cannot be part of a NATS subject; give a plainer --worker-name")]
    WorkerName(String),
    #[error("NATS has closed the connection for good")]
    Closed,
}
