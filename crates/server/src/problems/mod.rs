//! Problems that are stored once, and named by id in any number of submissions.
//!
//! A problem is one blob: its long values, and then its [`Manifest`].

mod manifest;
mod store;
mod upload;

pub(crate) use manifest::Manifest;
pub(crate) use store::{Details, EVERYONE, Named, Problem, not_found};
pub use store::{Problems, is_id};
pub(crate) use upload::Upload;
