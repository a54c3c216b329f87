//! Finds changes by comparing listings. inotify is closed to sandboxes, since it tells what other jobs open.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::entries::{describe, walk};
use crate::{Change, FileChange};

pub struct Watcher {
    folder: PathBuf,
    depth: usize,
    known: BTreeMap<PathBuf, State>,
}

#[derive(Clone, Copy)]
struct State {
    inode: u64,
    mode: u32,
    /// A regular file's size and time of change.
    content: Option<(u64, i64, i64)>,
}

impl Watcher {
    pub fn new(folder: &Path, is_recursive: bool) -> io::Result<Self> {
        let depth = if is_recursive { usize::MAX } else { 1 };
        Ok(Self { folder: folder.into(), depth, known: scan(folder, depth)? })
    }

    pub fn changes(&mut self) -> io::Result<Vec<FileChange>> {
        let before = std::mem::replace(&mut self.known, scan(&self.folder, self.depth)?);
        let inodes = |listing: &BTreeMap<_, State>| HashSet::<_>::from_iter(listing.values().map(|state| state.inode));
        let (old_inodes, new_inodes, mut changes) = (inodes(&before), inodes(&self.known), Vec::new());
        for (path, old) in before.iter().filter(|(path, _)| !self.known.contains_key(*path)) {
            changes.push((path, if new_inodes.contains(&old.inode) { Change::Renamed } else { Change::Removed }));
        }
        for (path, new) in &self.known {
            let old = before.get(path);
            let is_written = match old {
                Some(old) => new.content.is_some() && (old.inode, old.content) != (new.inode, new.content),
                None => new.content.is_some_and(|(size, ..)| size > 0) && !old_inodes.contains(&new.inode),
            };
            let found = [
                (old.is_none(), Change::Created),
                (is_written, Change::Written),
                (old.is_some_and(|old| old.mode != new.mode), Change::ModeChanged),
            ];
            changes.extend(found.into_iter().filter_map(|(holds, change)| holds.then_some((path, change))));
        }
        let report = |(path, change): (&PathBuf, Change)| {
            let name = path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy().into();
            FileChange { name, change, entry: describe(path).ok() }
        };
        Ok(changes.into_iter().map(report).collect())
    }
}

fn scan(folder: &Path, depth: usize) -> io::Result<BTreeMap<PathBuf, State>> {
    let states = walk(folder, depth)?.into_iter().filter_map(|entry| {
        let file = entry.metadata().ok()?;
        let content = file.is_file().then(|| (file.len(), file.mtime(), file.mtime_nsec()));
        Some((entry.into_path(), State { inode: file.ino(), mode: file.mode(), content }))
    });
    Ok(states.collect())
}
