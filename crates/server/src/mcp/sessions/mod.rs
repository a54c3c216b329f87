//! The tools of a session. Each is one or more calls to the native session routes, which a backend answers.
//!
//! Over HTTP every call names its session. On standard input and output there is one client, so none does.

mod calls;
mod cells;
mod client;
mod copying;
mod current;
mod files;
mod tools;
mod workspace;

pub(super) use calls::call;
pub use current::StdioSession;
pub(super) use tools::{EXTEND_RESOURCE, START_RESOURCE, SessionTool, descriptions};
pub use workspace::Workspace;
