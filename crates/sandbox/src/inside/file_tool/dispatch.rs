use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::{fs, os::fd::AsFd};

use super::entries::{self, describe};
use super::watch::Watcher;
use super::{archive, content};
use crate::layout::SESSION_DIRS;
use crate::{FileError, FileFault, FileKind, FileOperation, FileReply, SESSION_HOME, transport};

pub fn run(operation: &FileOperation) -> io::Result<()> {
    // The standard library's own handle would look for the end of each line.
    let mut output = fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (path, mut has_replied) = (resolve(operation.paths().next().unwrap_or_default()), false);
    let mut reply = |output: &mut fs::File, reply| {
        has_replied = true;
        transport::write(output, &Ok::<FileReply, FileError>(reply))
    };
    let done = perform(operation, &path, &mut output, &mut reply);
    if let Err(error) = &done {
        let error = explain(&path, error);
        if has_replied && !matches!(operation, FileOperation::Watch { .. }) {
            write!(io::stderr(), "{error}")?;
        } else {
            transport::write(output, &Err::<FileReply, _>(error))?;
        }
    }
    done
}

fn perform(
    operation: &FileOperation,
    path: &Path,
    output: &mut fs::File,
    reply: &mut impl FnMut(&mut fs::File, FileReply) -> io::Result<()>,
) -> io::Result<()> {
    let entries = match operation {
        FileOperation::Stat(_) => vec![describe(path)?],
        FileOperation::List { depth, .. } => entries::list(path, *depth as usize)?,
        FileOperation::Read(_) => match describe(path)? {
            folder if folder.kind == FileKind::Directory => [vec![folder], entries::list(path, 1)?].concat(),
            entry => {
                let mut file = content::open(path)?;
                reply(output, FileReply::Entries(vec![entry]))?;
                return io::copy(&mut file, output).map(drop);
            }
        },
        FileOperation::Write { is_gzip, metadata, .. } => {
            content::replace(path, *is_gzip, metadata)?;
            vec![describe(path)?]
        }
        FileOperation::MakeDirectory(_) => {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::create_dir(path))?;
            vec![describe(path)?]
        }
        FileOperation::Move { to, .. } => {
            content::rename(path, &resolve(to))?;
            vec![describe(&resolve(to))?]
        }
        FileOperation::Remove(_) => remove(path).map(|()| Vec::new())?,
        FileOperation::Watch { is_recursive, .. } => {
            let mut watcher = Watcher::new(path, *is_recursive)?;
            reply(output, FileReply::Changes(Vec::new()))?;
            while io::stdin().read(&mut [0])? == 1 {
                reply(output, FileReply::Changes(watcher.changes()?))?;
            }
            return Ok(());
        }
        FileOperation::Pack => {
            reply(output, FileReply::Entries(Vec::new()))?;
            return archive::pack(output, 2 * disk_usage()?.1);
        }
        FileOperation::Unpack => archive::unpack(io::stdin()).map(|()| Vec::new())?,
        FileOperation::DiskUsage => {
            let (used, total) = disk_usage()?;
            return reply(output, FileReply::DiskUsage { used, total });
        }
    };
    reply(output, FileReply::Entries(entries))
}

/// Makes a path absolute, with no `~`, `.` or `..`.
fn resolve(path: &str) -> PathBuf {
    let mut resolved = PathBuf::from(SESSION_HOME);
    for part in Path::new(path).strip_prefix("~").unwrap_or(Path::new(path)).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    resolved
}

fn remove(path: &Path) -> io::Result<()> {
    // Removing one of these would empty it, and then fail.
    if SESSION_DIRS.iter().any(|top| Path::new(top).starts_with(path)) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "this folder cannot be removed, only what is in it"));
    }
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

fn disk_usage() -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(SESSION_HOME)?;
    Ok(((disk.f_blocks - disk.f_bfree) * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

fn explain(path: &Path, error: &io::Error) -> FileError {
    let (fault, cause) = match error.kind() {
        ErrorKind::NotFound => (FileFault::NotFound, "there is no such file or folder".into()),
        ErrorKind::AlreadyExists => (FileFault::Exists, "it exists already".into()),
        ErrorKind::StorageFull => (FileFault::NoSpace, "the session's disk is full".into()),
        ErrorKind::ReadOnlyFilesystem => (FileFault::Denied, format!("only {} are writable", SESSION_DIRS.join(", "))),
        ErrorKind::PermissionDenied => (FileFault::Denied, error.to_string()),
        _ => (FileFault::Invalid, error.to_string()),
    };
    FileError { fault, message: format!("{:.200}: {cause}", path.display().to_string()) }
}
