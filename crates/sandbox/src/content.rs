//! What a job is given to read. It gets a copy, unless the whole file is meant for it and cannot be changed.

use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Bytes),
    Extent(Extent),
    ReadOnly(ReadOnlyFile),
}

/// A part of a file on the host. The kernel copies it, so it takes none of the server's own memory.
#[derive(Clone, Debug)]
pub struct Extent {
    pub file: Arc<fs::File>,
    pub offset: u64,
    pub length: u64,
}

/// A whole file on a read-only mount, for one process at a time.
#[derive(Clone, Debug)]
pub struct ReadOnlyFile(pub(crate) Extent);

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Extent(extent) | Self::ReadOnly(ReadOnlyFile(extent)) => extent.length,
        }
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl<T: Into<Bytes>> From<T> for Content {
    fn from(bytes: T) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl Extent {
    /// At most `length` bytes, from `start` on.
    pub fn read(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(self.length.saturating_sub(start)) as usize];
        self.file.read_exact_at(&mut bytes, self.offset + start).map(|()| bytes)
    }

    pub fn copy_to(&self, target: impl AsFd) -> io::Result<()> {
        let (mut offset, end) = (self.offset, self.offset + self.length);
        while let left @ 1.. = end - offset {
            if rustix::fs::sendfile(&target, &self.file, Some(&mut offset), left as usize)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(())
    }
}
