//! The toolchains in the data directory.
//!
//! `installed.toml` names directories of `trees/`: one Debian root, and conda-forge prefixes that are mounted over it.
//! Each environment names a root and a tree of its own.
//! A tree never changes once it is named there, and is not deleted while any process holds a lease on it. So a job
//! sees a whole toolchain, whatever is being installed or removed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::inventory::Inventory;

/// The first has no environments. An inventory without any is still written in it, so that earlier releases open it.
const FORMAT: u32 = 2;
/// Where jobs see a conda-forge prefix.
pub(crate) const PREFIX_DIR: &str = "/opt/toolchain";
/// The part of a root's `/etc` that jobs see.
pub(crate) const JOBS_ETC: &str = "etc.jobs";
/// An environment's tree holds its conda-forge prefix, which jobs see, and its lock file, which they do not.
pub(crate) const PREFIX_IN_TREE: &str = "prefix";
pub(crate) const LOCK_FILE: &str = "lock.toml";
/// The part of the prefix that holds what npm and Cargo installed.
pub(crate) const LIBRARIES_DIR: &str = "environment";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {cause}", .path.display())]
    Malformed { path: PathBuf, cause: Box<toml::de::Error> },
    #[error("{} was written by a later tollbox; upgrade this one", .0.display())]
    TooNew(PathBuf),
}

#[derive(Clone)]
pub struct Store {
    pub(crate) data_dir: PathBuf,
    pub(crate) directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Store {
    pub fn at(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.into(), directory: data_dir.join("toolchains") }
    }

    pub(crate) fn read(&self) -> Result<Inventory, StoreError> {
        let path = self.inventory_path();
        let malformed = |cause| StoreError::Malformed { path: path.clone(), cause: Box::new(cause) };
        let inventory = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Inventory::default(),
            Err(cause) => return Err(StoreError::Unreadable { path, cause }),
            Ok(text) => {
                let stored: Stored<toml::Table> = toml::from_str(&text).map_err(malformed)?;
                if stored.format > FORMAT {
                    return Err(StoreError::TooNew(path));
                }
                stored.content.try_into().map_err(malformed)?
            }
        };
        Ok(inventory)
    }

    /// When something was last installed or removed.
    pub fn changed_at(&self) -> Option<SystemTime> {
        fs::metadata(self.inventory_path()).and_then(|file| file.modified()).ok()
    }

    pub(crate) fn write(&self, inventory: &Inventory) -> io::Result<()> {
        let format = if inventory.environments.is_empty() { 1 } else { FORMAT };
        let text = toml::to_string(&Stored { format, content: inventory }).map_err(io::Error::other)?;
        let draft = self.directory.join("installed.draft");
        fs::write(&draft, text)?;
        // Flush the new trees first, or after a power cut the inventory could name incomplete ones.
        rustix::fs::syncfs(File::open(&draft)?)?;
        fs::rename(draft, self.inventory_path())
    }

    pub(crate) fn tree(&self, name: &str) -> PathBuf {
        self.directory.join("trees").join(name)
    }

    /// An unused name in `trees/`.
    pub(crate) fn new_tree_name(kind: &str) -> String {
        format!("{kind}-{:012x}", fastrand::u64(..1 << 48))
    }

    pub(crate) fn downloads(&self) -> PathBuf {
        self.directory.join("downloads")
    }

    /// Creates the download cache of one package manager.
    pub(crate) fn downloads_of(&self, manager: &str) -> io::Result<PathBuf> {
        let directory = self.downloads().join(manager);
        fs::create_dir_all(&directory).map(|()| directory)
    }

    fn inventory_path(&self) -> PathBuf {
        self.directory.join("installed.toml")
    }
}

/// Keeps a directory from being deleted until the file is closed.
pub fn lease(directory: &Path) -> Option<Arc<File>> {
    File::open(directory).ok().filter(|lease| lease.try_lock_shared().is_ok() && directory.exists()).map(Arc::new)
}

/// Locks a directory for deletion, unless it is leased. The lock stops anyone from leasing it half-deleted.
pub(crate) fn lock_if_unleased(directory: &Path) -> Option<File> {
    File::open(directory).ok().filter(|file| file.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"
        format = 1
        root = { tree = "debian-a", edition = "debian-a", packages = ["gcc"] }
        [[installed]]
        language = "python"
        version = "3.9"
        debian = []
        prefix = { tree = "python-b", conda = ["python=3.9"], libraries = ["pytest"], importable = ["pytest"] }
    "#;

    const FORMAT_2: &str = r#"
        format = 2
        [[environments]]
        name = "mine"
        tree = "environment-b"
        root = { tree = "debian-a", edition = "debian-a", packages = ["bash"] }
        packages = { languages = ["bash"], debian = ["bash"], pip = ["six"], crates.rand.version = "0.8" }
        installed = [{ language = "bash", version = "", debian = ["bash"] }]
        importable.python = ["six"]
        contents.pip.six = "1.17.0"
    "#;

    #[test]
    fn the_second_format_opens() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::at(data.path());
        fs::create_dir(&store.directory).unwrap();
        fs::write(store.inventory_path(), FORMAT_2).unwrap();
        let inventory = store.read().unwrap();
        assert!(inventory.environment("mine").is_some() && inventory.trees().eq(["debian-a", "environment-b"]));
        store.write(&inventory).unwrap();
        assert_eq!(store.read().unwrap(), inventory);
        assert!(fs::read_to_string(store.inventory_path()).unwrap().starts_with("format = 2\n"));
    }

    #[test]
    fn an_installed_default_version_stays_the_default() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::at(data.path());
        fs::create_dir(&store.directory).unwrap();
        fs::write(store.inventory_path(), FORMAT_1.replace(r#"version = "3.9""#, r#"version = """#)).unwrap();
        let catalogue = || crate::Catalogue::load(data.path()).unwrap();
        let names = |catalogue| {
            ["python@3.9", "python@3.14"].map(|name| crate::InstallSpec::parse(&catalogue, name).unwrap().to_string())
        };
        assert_eq!(names(catalogue()), ["python@3.9", "python"]);
        assert_eq!(names(catalogue().keeping_defaults_of(&store).unwrap()), ["python", "python@3.14"]);
    }

    #[test]
    fn the_first_format_opens_and_a_later_one_is_refused() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::at(data.path());
        assert_eq!(store.read().unwrap(), Inventory::default());
        fs::create_dir(&store.directory).unwrap();
        fs::write(store.inventory_path(), FORMAT_1).unwrap();
        let inventory = store.read().unwrap();
        assert!(inventory.find("python", "3.9").is_some() && inventory.trees().eq(["debian-a", "python-b"]));
        store.write(&inventory).unwrap();
        assert_eq!(store.read().unwrap(), inventory);
        assert!(fs::read_to_string(store.inventory_path()).unwrap().starts_with("format = 1\n"));

        fs::write(store.inventory_path(), "format = 3\nroot = 7").unwrap();
        assert!(matches!(store.read(), Err(StoreError::TooNew(_))));
    }
}
