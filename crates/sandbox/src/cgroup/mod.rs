//! Memory, tasks and CPU, on cgroup v1 and v2. Everything is made beneath the cgroup that this process is in.

mod delegation;
mod group;
mod hierarchy;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, process};

pub use group::Cgroup;
pub use hierarchy::{Place, Version};

use crate::error::{Context, Result};

const PREFIX: &str = "tollbox-";
const SOCKET_BYTES: u64 = 32 << 20;

/// The cgroup that holds one cgroup for each of this process's sandboxes.
pub struct Tree {
    top: Cgroup,
    added: AtomicU64,
    /// Tell other servers that the tree is in use, and are released even by a crash.
    _locks: Vec<fs::File>,
}

impl Tree {
    pub fn create() -> Result<Self> {
        let mut parent = Place::of_this_process()?;
        if parent.version == Version::V2 {
            parent = delegation::obtain()?;
        }
        parent.folders().for_each(sweep);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let top = Cgroup::create(parent.child(&format!("{PREFIX}{}-{:x}", process::id(), now.as_micros())), 1 << 40)?;
        let _locks = top.place.folders().map(lock).collect::<Result<_>>()?;
        let memory = &top.place.memory;
        // Swap would let a job outgrow its memory limit. The v2 file is absent where the kernel has no swap.
        match top.place.version {
            Version::V1 => write(memory, "memory.swappiness", "0")?,
            Version::V2 => {
                delegation::enable_controllers(memory)?;
                if memory.join("memory.swap.max").exists() {
                    write(memory, "memory.swap.max", "0")?;
                }
            }
        }
        Ok(Self { top, added: AtomicU64::new(0), _locks })
    }

    pub fn place(&self) -> &Place {
        &self.top.place
    }

    pub fn add(&self) -> Result<Cgroup> {
        Cgroup::create(self.place().child(&self.added.fetch_add(1, Ordering::Relaxed).to_string()), SOCKET_BYTES)
    }
}

fn lock(folder: &Path) -> Result<fs::File> {
    let file = fs::File::open(folder).to(format_args!("open {}", folder.display()))?;
    file.lock().to(format_args!("lock {}", folder.display()))?;
    Ok(file)
}

/// Removes the trees that crashed servers left.
fn sweep(parent: &Path) {
    for tree in subfolders(parent) {
        let Some(owner) = tree.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.split('-').next())
        else {
            continue;
        };
        // The pid covers the moment before a new tree is locked; the lock covers owners in other PID namespaces.
        if !Path::new("/proc").join(owner).exists() && fs::File::open(&tree).is_ok_and(|file| file.try_lock().is_ok()) {
            subfolders(&tree).chain([tree.clone()]).for_each(|folder| _ = fs::remove_dir(folder));
        }
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir())
}

fn read(folder: &Path, file: &str) -> Result<String> {
    fs::read_to_string(folder.join(file)).to(format_args!("read {}/{file}", folder.display()))
}

fn write(folder: &Path, file: &str, value: &str) -> Result<()> {
    fs::write(folder.join(file), value).to(format_args!("write {value} to {}/{file}", folder.display()))
}
