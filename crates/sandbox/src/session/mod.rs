//! The server's side of a sandbox that stays.

mod process;
mod sandbox;

pub use process::{Handle, Outputs, SessionProcess, resize_terminal};
pub use sandbox::{Session, Usage, Wiring};
