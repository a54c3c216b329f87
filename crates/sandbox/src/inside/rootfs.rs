//! The read-only root that all of a keeper's sandboxes share.

use std::fs;
use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, fstat};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::mounts::scratch_dirs;
use crate::error::{Context, Result, check_errno};
use crate::{Entry, HOME, Layout, OWN_ETC, OWN_ETC_FILES, SESSION_HOME, WORK_DIR, WORK_DIR_ALIAS};

/// The user and group that a job sees itself as.
pub const INNER_ID: &str = "1000";

pub const SHIM_PATH: &str = "/opt/tollbox/fork.so";
const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/fork.so"));
const FLUSH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/flush.so"));
const ON_RETURN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/on_return.so"));

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// `/dev/tty` is its opener's own terminal, and a sealed process has left the host's.
fn devices(layout: &Layout) -> impl Iterator<Item = &'static str> {
    DEVICES.into_iter().chain(layout.is_session.then_some("/dev/tty"))
}

/// Detached read-only copies of the host's mounts: the layout's in order, then the devices.
pub fn open_sources(layout: &Layout) -> Result<Vec<OwnedFd>> {
    mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)
        .context("make mounts private")?;
    let trees = layout.entries.iter().filter_map(|(_, entry)| match entry {
        Entry::Mount(source) => Some(detach(source, libc::MOUNT_ATTR_NODEV)),
        _ => None,
    });
    trees.chain(devices(layout).map(|device| detach(Path::new(device), libc::MOUNT_ATTR_NOEXEC))).collect()
}

fn detach(source: &Path, attributes: u64) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(CWD, source, flags).context(format_args!("open {}", source.display()))?;
    let attr_set = attributes | libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let scope = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the path is a C string, and the size is that of `change`.
    check_errno(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), scope, &change, size_of_val(&change))
    })
    .context(format_args!("make {} read-only (this needs Linux 5.12)", source.display()))?;
    Ok(tree)
}

pub fn build_and_enter(layout: &Layout, sources: Vec<OwnedFd>) -> Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    // Any directory can hold the new root for a moment; the host does not see this mount.
    mount::mount("root", "/dev", "tmpfs", flags, c"mode=755").context("mount the root")?;
    rustix::process::chdir("/dev").context("enter the root")?;
    // The kernel lets a sandbox mount its own /proc only if an unrestricted one is mounted already.
    fs::create_dir("proc").context("create /proc")?;
    mount::mount("proc", "proc", "proc", flags | MountFlags::NOEXEC, None).context("mount /proc")?;
    // From here on the host is out of reach, whatever links the entries hold.
    rustix::process::pivot_root(".", ".").context("change the root")?;
    mount::unmount(".", UnmountFlags::DETACH).context("unmount the host's root")?;
    rustix::process::chdir("/").context("enter the root")?;

    let mut sources = sources.into_iter();
    let entries = layout.entries.iter().map(|(path, entry)| (path.as_path(), entry));
    let own = own_entries(layout);
    for (path, entry) in entries.chain(own.iter().map(|(path, entry)| (path.as_path(), entry))) {
        make(path, entry, &mut sources).context(format_args!("put {} in the sandbox", path.display()))?;
    }
    for directory in scratch_dirs(layout.is_session).into_iter().chain(layout.is_session.then_some("/dev/pts")) {
        fs::create_dir_all(directory).context(format_args!("create {directory}"))?;
    }
    // Debian's profile would take the toolchains off a login shell's PATH.
    if layout.is_session && Path::new("/etc/profile").exists() {
        mount::mount_bind("/dev/null", "/etc/profile").context("hide /etc/profile")?;
    }
    mount::mount_remount("/", flags | MountFlags::BIND | MountFlags::RDONLY, "").context("make the root read-only")
}

fn own_entries(layout: &Layout) -> Vec<(PathBuf, Entry)> {
    let (user, home) = if layout.is_session { ("user", SESSION_HOME) } else { ("sandbox", HOME) };
    let texts = [
        format!("{user}:x:{INNER_ID}:{INNER_ID}::{home}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
        format!("{user}:x:{INNER_ID}:\nnogroup:x:65534:\n"),
        "127.0.0.1 localhost sandbox\n::1 localhost\n".into(),
        "passwd: files\ngroup: files\nhosts: files\n".into(),
    ];
    let is_mounted = layout.entries.iter().any(|(path, _)| path == Path::new("/etc"));
    let etc = Path::new(if is_mounted { OWN_ETC } else { "/etc" });
    let shims = [(SHIM_PATH, SHIM), ("/opt/tollbox/flush.so", FLUSH), ("/opt/tollbox/on_return.so", ON_RETURN)];
    let mut entries = Vec::from(shims.map(|(path, shim)| (path.into(), Entry::File(shim.into()))));
    entries.extend(OWN_ETC_FILES.into_iter().zip(texts).map(|(name, text)| (etc.join(name), Entry::File(text.into()))));
    entries.extend(devices(layout).map(|device| (device.into(), Entry::Mount(device.into()))));
    entries.extend(LINKS.map(|(path, target)| (path.into(), Entry::Link(target.into()))));
    if layout.is_session {
        let links = [(WORK_DIR, SESSION_HOME), ("/dev/ptmx", "pts/ptmx")];
        entries.extend(links.map(|(path, target)| (path.into(), Entry::Link(target.into()))));
    }
    // A host's toolchain may be there.
    if !layout.entries.iter().any(|(path, _)| path.starts_with(WORK_DIR_ALIAS)) {
        entries.push((WORK_DIR_ALIAS.into(), Entry::Link(WORK_DIR.into())));
    }
    entries
}

fn make(path: &Path, entry: &Entry, sources: &mut impl Iterator<Item = OwnedFd>) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let create = || fs::File::options().write(true).create(true).truncate(true).mode(0o755).open(path);
    match entry {
        Entry::Link(target) => symlink(target, path),
        Entry::File(content) => create()?.write_all(content),
        Entry::Mount(_) => {
            let tree = sources.next().ok_or(std::io::ErrorKind::NotFound)?;
            if FileType::from_raw_mode(fstat(&tree)?.st_mode).is_dir() {
                fs::create_dir_all(path)?;
            } else if !path.exists() {
                create()?;
            }
            Ok(mount::move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The compiler assumes that a call returns once, and may reuse stack slots that a second return still needs.
    #[test]
    fn the_shims_import_no_function_that_returns_twice() {
        let imports =
            |shim: &[u8], name: &str| shim.split(|&byte| byte == 0).any(|word| word.ends_with(name.as_bytes()));
        assert!(imports(SHIM, "waitpid") && imports(FLUSH, "sigaction"));
        for name in ["vfork", "setjmp", "getcontext"] {
            assert!(!imports(SHIM, name) && !imports(FLUSH, name), "{name}");
        }
    }
}
