//! The sealed process that does one [`FileOperation`](crate::FileOperation).

mod archive;
mod content;
mod dispatch;
mod entries;
mod watch;

pub use dispatch::run;
