//! The toolchains in the data directory.
//!
//! `installed.toml` names directories of `trees/`: one Debian root, and conda-forge prefixes that are mounted over it.
//! A tree never changes once it is named there, and is not deleted while any process holds a lease on it. So a job
//! sees a whole toolchain, whatever is being installed or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tollbox_sandbox::Entry;

use crate::{Language, Toolchain};

const FORMAT: u32 = 1;
/// Where jobs see a conda-forge prefix.
pub(crate) const PREFIX_DIR: &str = "/opt/toolchain";
/// The part of a root's `/etc` that jobs see.
pub(crate) const JOBS_ETC: &str = "etc.jobs";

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Inventory {
    pub root: Option<DebianRoot>,
    #[serde(default)]
    pub installed: Vec<Installation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DebianRoot {
    pub tree: String,
    /// Changes when a package's version does, but not when others come and go.
    pub edition: String,
    /// The packages that were asked for, without their dependencies.
    pub packages: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Installation {
    pub language: String,
    /// The version as it was asked for; empty for the default.
    pub version: String,
    pub debian: BTreeSet<String>,
    pub prefix: Option<Prefix>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    pub tree: String,
    pub conda: Vec<String>,
    /// The libraries, as they were given to pip or npm.
    pub libraries: BTreeSet<String>,
    pub importable: Vec<String>,
}

/// A snapshot of the store, with a lease on each of its trees.
pub struct Installed {
    store: Store,
    pub(crate) inventory: Inventory,
    /// By tree. A lease is missing if its tree was deleted just after the inventory was read.
    leases: BTreeMap<String, Arc<File>>,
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

    pub fn read(&self) -> Result<Installed, StoreError> {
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
        Ok(Installed::new(self.clone(), inventory))
    }

    /// When something was last installed or removed.
    pub fn changed_at(&self) -> Option<SystemTime> {
        fs::metadata(self.inventory_path()).and_then(|file| file.modified()).ok()
    }

    pub(crate) fn write(&self, inventory: &Inventory) -> io::Result<()> {
        let text = toml::to_string(&Stored { format: FORMAT, content: inventory }).map_err(io::Error::other)?;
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

impl Inventory {
    pub fn trees(&self) -> impl Iterator<Item = &String> {
        self.root.iter().map(|root| &root.tree).chain(self.prefixes().map(|prefix| &prefix.tree))
    }

    pub fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        self.installed.iter().flat_map(|installation| &installation.prefix)
    }

    pub fn find(&self, language: &str, version: &str) -> Option<&Installation> {
        self.installed.iter().find(|installation| installation.language == language && installation.version == version)
    }
}

impl Installed {
    pub(crate) fn new(store: Store, inventory: Inventory) -> Self {
        let leases = inventory.trees().filter_map(|tree| Some((tree.clone(), lease(&store.tree(tree))?))).collect();
        Self { store, inventory, leases }
    }

    /// The default version comes first.
    pub fn toolchains(&self, language: &Arc<Language>) -> Vec<Toolchain> {
        let mut own: Vec<_> =
            self.inventory.installed.iter().filter(|installation| installation.language == language.name).collect();
        own.sort_by_key(|installation| {
            std::cmp::Reverse((installation.version.is_empty(), crate::Version::find(&installation.version)))
        });
        own.into_iter().filter_map(|installation| self.toolchain(language, installation)).collect()
    }

    /// `None` if its trees are gone.
    pub(crate) fn toolchain(&self, language: &Arc<Language>, installation: &Installation) -> Option<Toolchain> {
        let (root, prefix) = (self.inventory.root.as_ref()?, installation.prefix.as_ref());
        let trees = [&root.tree].into_iter().chain(prefix.map(|prefix| &prefix.tree));
        let leases = trees.map(|tree| self.leases.get(tree).cloned()).collect::<Option<_>>()?;
        let top = self.store.tree(&root.tree);
        let install = language.install.as_ref()?;

        let mut entries = vec![("/etc".into(), Entry::Mount(top.join(JOBS_ETC)))];
        let mounts = ["/usr"].into_iter().chain(install.mounts.iter().map(String::as_str));
        entries.extend(mounts.map(|path| (path.into(), Entry::Mount(top.join(path.trim_start_matches('/'))))));
        let merged = ["bin", "sbin", "lib", "lib64"].map(|name| (Path::new("/").join(name), format!("usr/{name}")));
        entries.extend(merged.map(|(path, target)| (path, Entry::Link(target.into()))));
        entries.extend(prefix.map(|prefix| (PREFIX_DIR.into(), Entry::Mount(self.store.tree(&prefix.tree)))));
        entries.extend(install.links.iter().map(|(path, target)| (path.into(), Entry::Link(target.into()))));
        Some(Toolchain {
            language: language.clone(),
            program: Path::new(prefix.map_or("/usr", |_| PREFIX_DIR)).join("bin").join(&language.program),
            entries,
            stamp: format!("{} {:?} {}", root.edition, installation.debian, prefix.map_or("", |prefix| &prefix.tree)),
            packages: prefix.map(|prefix| prefix.importable.clone()).unwrap_or_default(),
            leases,
        })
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
        assert_eq!(names(catalogue().keeping_defaults_of(&store.read().unwrap())), ["python", "python@3.14"]);
    }

    #[test]
    fn the_first_format_opens_and_a_later_one_is_refused() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::at(data.path());
        assert_eq!(store.read().unwrap().inventory, Inventory::default());
        fs::create_dir(&store.directory).unwrap();
        fs::write(store.inventory_path(), FORMAT_1).unwrap();
        let inventory = store.read().unwrap().inventory;
        assert!(inventory.find("python", "3.9").is_some() && inventory.trees().eq(["debian-a", "python-b"]));
        store.write(&inventory).unwrap();
        assert_eq!(store.read().unwrap().inventory, inventory);

        fs::write(store.inventory_path(), "format = 2\nroot = 7").unwrap();
        assert!(matches!(store.read(), Err(StoreError::TooNew(_))));
    }
}
