//! Sandboxes that stay. A *host*, which is this machine or a worker, holds each one and serves [`Call`]s on it.
//!
//! A host knows no owner, price or snapshot. It ends a session when it is told to, or once the session's lifetime is up.

mod call;
mod capacity;
mod checks;
mod context;
mod egress;
mod files;
mod image;
mod kernel;
mod live;
mod messages;
mod processes;
mod replies;
mod report;
mod workspace;

pub use call::{Call, Callee, Hosts, random_id};
pub use capacity::SessionCapacity;
pub use checks::{check_command, checked_files, unwrap_fence};
pub use egress::AllowedHost;
pub(crate) use image::Image;
pub(crate) use live::LiveSession;
pub use messages::*;
pub use report::{CellReport, Collector};
pub use tollbox_sandbox::{
    Change, Ending, FileChange, FileInfo, FileKind, FileOperation, FileReply, SESSION_HOME, archive_of,
};
