//! Describing files.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use rustix::fs::{getxattr, listxattr};
use walkdir::{DirEntry, WalkDir};

use crate::{FileInfo, FileKind};

/// E2B's programs look for a file's metadata in these extended attributes.
pub const METADATA_PREFIX: &str = "user.e2b.";
const MAX_ENTRIES: usize = 20_000;

pub fn describe(path: &Path) -> io::Result<FileInfo> {
    let own = path.symlink_metadata()?;
    let link_target = own.is_symlink().then(|| fs::canonicalize(path).or_else(|_| fs::read_link(path))).transpose()?;
    let file = if own.is_symlink() { path.metadata().unwrap_or(own) } else { own };
    let other = if file.is_dir() { FileKind::Directory } else { FileKind::Other };
    Ok(FileInfo {
        path: path.to_string_lossy().into(),
        kind: if file.is_file() { FileKind::File } else { other },
        size: file.len(),
        mode: file.mode() & 0o7777,
        is_own: file.uid() == rustix::process::getuid().as_raw(),
        modified_ms: file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
        link_target: link_target.map(|target| target.to_string_lossy().into()),
        metadata: metadata(path),
    })
}

fn metadata(path: &Path) -> BTreeMap<String, String> {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let length = listxattr(path, &mut names).unwrap_or(0);
    let read = |name: &[u8]| {
        let key = str::from_utf8(name).ok()?.strip_prefix(METADATA_PREFIX)?;
        let length = getxattr(path, name, &mut value).ok()?;
        Some((key.into(), String::from_utf8_lossy(&value[..length]).into()))
    };
    names[..length].split(|&byte| byte == 0).filter_map(read).collect()
}

pub fn list(folder: &Path, depth: usize) -> io::Result<Vec<FileInfo>> {
    Ok(walk(folder, depth)?.iter().flat_map(|entry| describe(entry.path())).collect())
}

/// In order of name, each folder before its contents. What vanishes or cannot be read is left out.
pub fn walk(folder: &Path, depth: usize) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?;
    let entries = WalkDir::new(folder).min_depth(1).max_depth(depth).sort_by_file_name().into_iter().flatten();
    let entries = Vec::from_iter(entries.take(MAX_ENTRIES + 1));
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!("it holds over {MAX_ENTRIES} entries; name a folder within it")));
    }
    Ok(entries)
}
