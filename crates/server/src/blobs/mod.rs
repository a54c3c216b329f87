//! Large things that callers own, such as snapshots. They are written and read a chunk at a time, under a quota.

mod store;

pub(crate) use store::{Blob, BlobError, Kind};
pub use store::{Blobs, Quota};
