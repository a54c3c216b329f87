//! Files in and out. Init does this from inside, so the host never follows a path that a job could have touched.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use crate::{Disk, File, WORK_DIR};

pub fn place(files: &[File]) -> io::Result<()> {
    for file in files {
        let path = Path::new(WORK_DIR).join(&file.path);
        if file.path.contains('/') {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
        }
        let mode = if file.executable { 0o755 } else { 0o644 };
        fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.content)?;
    }
    Ok(())
}

/// The regular files that match, or `None` if they hold more than the disk does, as sparse files and links can.
///
/// No process of the job is left, so nothing changes between looking at a file and reading it.
pub fn collect(patterns: &[String], disk: Disk) -> Option<Vec<File>> {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let mut room = disk.bytes;
    let mut files = Vec::new();
    for (folder, is_absolute) in [(WORK_DIR, false), ("/tmp", true)] {
        let patterns = patterns.iter().filter(|pattern| pattern.starts_with('/') == is_absolute);
        let patterns: Vec<_> = patterns.filter_map(|pattern| Pattern::new(pattern).ok()).collect();
        if patterns.is_empty() {
            continue;
        }
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().flatten() {
            let path = if is_absolute { Some(entry.path()) } else { entry.path().strip_prefix(folder).ok() };
            if let Some(path) = path.and_then(Path::to_str)
                && entry.file_type().is_file()
                && patterns.iter().any(|pattern| pattern.matches_with(path, options))
                && let Ok(metadata) = entry.metadata()
            {
                room = room.checked_sub(metadata.len())?;
                let content = fs::read(entry.path()).ok()?.into();
                files.push(File { path: path.into(), content, executable: metadata.mode() & 0o100 != 0 });
            }
        }
    }
    Some(files)
}

pub fn is_disk_full() -> bool {
    rustix::fs::statvfs(WORK_DIR).is_ok_and(|disk| disk.f_bfree == 0 || disk.f_ffree == 0)
}
