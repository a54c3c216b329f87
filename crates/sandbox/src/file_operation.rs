//! What can be done with a session's files. A sealed process does it, with the session's own rights and limits.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::{File, SESSION_HOME};

/// A path is absolute, or relative to the home folder. The process writes a [`FileReply`], and then any content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FileOperation {
    Stat(String),
    List {
        path: String,
        depth: u32,
    },
    /// Replies with the file's entry and its content, or with a folder's entry and those within it.
    Read(String),
    /// Reads its input to the end. Only then does the file change.
    Write {
        path: String,
        is_gzip: bool,
        metadata: BTreeMap<String, String>,
    },
    MakeDirectory(String),
    Move {
        from: String,
        to: String,
    },
    /// Also removes a folder that is not empty.
    Remove(String),
    /// Replies at once, and then for each byte of input with what has changed since.
    Watch {
        path: String,
        is_recursive: bool,
    },
    /// Writes all the session's files as a tar.gz.
    Pack,
    Unpack,
    DiskUsage,
}

impl FileOperation {
    /// What it works on comes first.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        use FileOperation::*;
        let paths = match self {
            Stat(path) | Read(path) | MakeDirectory(path) | Remove(path) => [Some(path), None],
            List { path, .. } | Write { path, .. } | Watch { path, .. } => [Some(path), None],
            Move { from, to } => [Some(from), Some(to)],
            Pack | Unpack | DiskUsage => [None, None],
        };
        paths.into_iter().flatten().map(String::as_str)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FileReply {
    Entries(Vec<FileInfo>),
    Changes(Vec<FileChange>),
    DiskUsage { used: u64, total: u64 },
}

/// Of a link, this describes its target, if that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileInfo {
    /// Absolute.
    pub path: String,
    pub kind: FileKind,
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// Whether it belongs to the session's user.
    pub is_own: bool,
    /// Since the Unix epoch.
    pub modified_ms: u64,
    pub link_target: Option<String>,
    pub metadata: BTreeMap<String, String>,
}

impl FileInfo {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Other,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the folder that is watched.
    pub name: String,
    pub change: Change,
    pub entry: Option<FileInfo>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Created,
    Written,
    Removed,
    /// It has another name now, which is reported as created.
    Renamed,
    ModeChanged,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct FileError {
    pub fault: FileFault,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileFault {
    NotFound,
    Exists,
    Denied,
    NoSpace,
    Invalid,
}

/// The input with which [`FileOperation::Unpack`] puts these files in the home folder.
pub fn archive_of(files: &[File]) -> io::Result<Bytes> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for file in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.content.len() as u64);
        header.set_mode(if file.executable { 0o755 } else { 0o644 });
        header.set_mtime(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        archive.append_data(&mut header, format!("{}/{}", &SESSION_HOME[1..], file.path), &file.content[..])?;
    }
    Ok(archive.into_inner()?.finish()?.into())
}
