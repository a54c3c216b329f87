//! Files in and out. Init does this from inside, so the host never follows a path that a job could have touched.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::{Collected, Extent, File, WORK_DIR, Wanted};

/// Init is outside the job's cgroup, so nothing else bounds its work.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

pub fn write_all(files: &[File]) -> io::Result<()> {
    files.iter().try_for_each(|file| create(&file.path, file.executable)?.write_all(&file.content))
}

pub fn copy(path: &str, extent: &Extent) -> io::Result<()> {
    extent.copy_to(create(path, false)?)
}

fn create(name: &str, executable: bool) -> io::Result<fs::File> {
    let path = Path::new(WORK_DIR).join(name);
    if name.contains('/') {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
    }
    fs::File::options().write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 }).open(path)
}

/// No process of the job may be left, or it could swap a file for a link between the check and the read.
pub fn collect(wanted: &Wanted) -> Collected {
    let mut collected = Collected::default();
    let Ok(matches) = wanted.matcher() else { return collected };
    let (mut bytes_left, started) = (wanted.bytes, Instant::now());
    for (directory, is_absolute) in [(WORK_DIR, false), ("/tmp", true)] {
        if !wanted.patterns.iter().any(|pattern| pattern.starts_with('/') == is_absolute) {
            continue;
        }
        for entry in WalkDir::new(directory).sort_by_file_name().into_iter().flatten() {
            if started.elapsed() > SEARCH_TIMEOUT {
                return Collected { is_partial: true, ..collected };
            }
            let path = if is_absolute { Some(entry.path()) } else { entry.path().strip_prefix(directory).ok() };
            let Some(path) = path.and_then(Path::to_str).filter(|path| entry.file_type().is_file() && matches(path))
            else {
                continue;
            };
            if wanted.names_only {
                let Some(left) = bytes_left.checked_sub(path.len() as u64) else {
                    return Collected { is_partial: true, ..collected };
                };
                bytes_left = left;
                collected.files.push(File::new(path, ""));
            // Sparse files and hard links can hold more than the disk does, so check the size before reading.
            } else if let Ok(metadata) = entry.metadata()
                && let Some(left) = bytes_left.checked_sub(metadata.len() + path.len() as u64)
                && let Ok(content) = fs::read(entry.path())
            {
                bytes_left = left;
                let executable = metadata.mode() & 0o100 != 0;
                collected.files.push(File { path: path.into(), content: content.into(), executable });
            } else {
                collected.is_partial = true;
            }
        }
    }
    collected
}

pub fn is_disk_full() -> bool {
    rustix::fs::statvfs(WORK_DIR).is_ok_and(|disk| disk.f_bfree == 0 || disk.f_ffree == 0)
}
