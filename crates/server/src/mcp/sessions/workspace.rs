//! The one folder of the host that the tools may read and write. The kernel keeps every path beneath it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags, fchmod, fstat, mkdirat, openat2, renameat, statat, unlinkat,
};
use rustix::io::Errno;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;

pub struct Workspace {
    pub(super) path: PathBuf,
    /// What one copy may hold, in either direction.
    pub(super) max_copy_mb: u64,
    root: OwnedFd,
}

pub(super) enum Source {
    File(File, u64),
    /// Each name, and whether it is a plain file or a folder.
    Folder(Vec<(OsString, bool)>),
}

/// A file under a temporary name, which is removed unless it is kept.
pub(super) struct NewFile {
    pub file: File,
    folder: OwnedFd,
    temporary: String,
    name: OsString,
}

/// Git runs the commands that the files in this folder name.
pub(super) fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

impl Workspace {
    pub fn open(path: &Path, max_copy_mb: u64) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let root = rustix::fs::open(&path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { path, max_copy_mb, root })
    }

    /// Lets a caller name a file by its whole path. Any other absolute path is left for the kernel to refuse.
    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        let path = path.strip_prefix(&self.path).unwrap_or(path);
        if path.as_os_str().is_empty() { Path::new(".") } else { path }
    }

    /// Follows a link only if it stays in the workspace.
    pub(super) fn read(&self, path: &Path) -> io::Result<Source> {
        // Opening a pipe would otherwise wait for its writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let opened = open_beneath(&self.root, path, flags, ResolveFlags::NO_MAGICLINKS)?;
        let status = fstat(&opened)?;
        match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile => Ok(Source::File(File::from_std(opened.into()), status.st_size as u64)),
            FileType::Directory => list(&opened).map(Source::Folder),
            _ => Err(io::Error::other("it is neither a file nor a folder")),
        }
    }

    /// Makes the folders that it needs, and follows no link.
    pub(super) fn create(&self, path: &Path) -> io::Result<NewFile> {
        if path.iter().any(is_git) {
            return Err(io::Error::other("nothing is written in .git"));
        }
        let name = path.file_name().ok_or_else(|| io::Error::other("it is not a file's name"))?;
        let mut folder = self.root.try_clone()?;
        for part in path.parent().into_iter().flatten() {
            folder = enter_or_make(&folder, part)?;
        }
        let replaced = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(status) if FileType::from_raw_mode(status.st_mode) == FileType::RegularFile => Some(status),
            Ok(_) => return Err(io::Error::other("a folder, a link or a special file has that name")),
            Err(Errno::NOENT) => None,
            Err(error) => return Err(error.into()),
        };
        let temporary = format!(".tollbox-{}", uuid::Uuid::new_v4().simple());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = open_beneath(&folder, temporary.as_ref(), flags, ResolveFlags::NO_SYMLINKS)?;
        let new = NewFile { file: File::from_std(file.into()), folder, temporary, name: name.into() };
        if let Some(status) = replaced {
            fchmod(&new.file, Mode::from_raw_mode(status.st_mode & 0o777))?;
        }
        Ok(new)
    }
}

impl NewFile {
    pub async fn keep(mut self) -> io::Result<()> {
        // Only a flush reports the failure of an earlier write.
        self.file.flush().await?;
        self.file.sync_data().await?;
        Ok(renameat(&self.folder, &self.temporary, &self.folder, &self.name)?)
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        _ = unlinkat(&self.folder, &self.temporary, AtFlags::empty());
    }
}

fn open_beneath(folder: impl AsFd, path: &Path, flags: OFlags, links: ResolveFlags) -> io::Result<OwnedFd> {
    let mode = if flags.contains(OFlags::CREATE) { Mode::from_raw_mode(0o666) } else { Mode::empty() };
    openat2(folder, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::BENEATH | links).map_err(|error| match error {
        Errno::XDEV => io::Error::other("a path must stay within the workspace"),
        Errno::LOOP => io::Error::other("it leads through a symbolic link"),
        error => error.into(),
    })
}

fn enter_or_make(folder: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let enter = || open_beneath(folder, name.as_ref(), OFlags::PATH | OFlags::DIRECTORY, ResolveFlags::NO_SYMLINKS);
    match enter() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            match mkdirat(folder, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => enter(),
                Err(error) => Err(error.into()),
            }
        }
        entered => entered,
    }
}

fn list(folder: &OwnedFd) -> io::Result<Vec<(OsString, bool)>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
        if name != "." && name != ".." {
            let kind = FileType::from_raw_mode(statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode);
            names.push((name, matches!(kind, FileType::RegularFile | FileType::Directory)));
        }
    }
    names.sort();
    Ok(names)
}
