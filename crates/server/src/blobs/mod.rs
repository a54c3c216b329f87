//! Large things that callers own: snapshots and problems. They are written and read a chunk at a time, under a quota.

mod store;

pub(crate) use store::{Blob, BlobError, CHUNK_BYTES, Kind, Writer};
pub use store::{Blobs, Quota};
