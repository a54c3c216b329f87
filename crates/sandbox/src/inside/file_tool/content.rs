//! Reading, writing and moving one file.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{fs, io};

use flate2::read::MultiGzDecoder;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, XattrFlags, fsetxattr, linkat, openat2};

use super::entries::METADATA_PREFIX;
use crate::layout::SESSION_DIRS;

/// A link in `/proc` could lead to this process's own executable, which is the server's.
pub fn open(path: &Path) -> io::Result<fs::File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = fs::File::from(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
}

fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}

/// The new content has no name until it is whole, so a write that fails or is killed changes nothing.
pub fn replace(path: &Path, is_gzip: bool, metadata: &BTreeMap<String, String>) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or(path.into());
    let (old, folder) = (path.metadata().ok(), path.parent().unwrap_or(&path));
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(not_regular());
    }
    fs::create_dir_all(folder)?;
    let mut file = fs::File::from(rustix::fs::open(folder, OFlags::WRONLY | OFlags::TMPFILE, Mode::from(0o644))?);
    if is_gzip {
        io::copy(&mut MultiGzDecoder::new(io::stdin()), &mut file)?;
    } else {
        io::copy(&mut io::stdin(), &mut file)?;
    }
    for (key, value) in metadata {
        fsetxattr(&file, format!("{METADATA_PREFIX}{key}"), value.as_bytes(), XattrFlags::empty())?;
    }
    old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
    let staged = folder.join(format!(".tollbox-{}", std::process::id()));
    linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, &staged, AtFlags::SYMLINK_FOLLOW)?;
    fs::rename(&staged, &path).inspect_err(|_| _ = fs::remove_file(&staged))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    from.symlink_metadata()?;
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match fs::rename(from, to) {
        // Each writable folder is a mount of its own.
        Err(error)
            if error.kind() == io::ErrorKind::CrossesDevices
                && [from, to].iter().all(|path| SESSION_DIRS.iter().any(|top| path.starts_with(top))) =>
        {
            let moved = std::process::Command::new("/bin/mv").arg("-T").args([from, to]).output()?;
            let cause = || io::Error::other(String::from_utf8_lossy(&moved.stderr).trim());
            if moved.status.success() { Ok(()) } else { Err(cause()) }
        }
        renamed => renamed,
    }
}
