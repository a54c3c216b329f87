//! Changes the store: makes new trees beside those in use, and names them in the inventory once they have been tried.

mod conda;
mod debian;
mod helper;
mod libraries;
mod wish;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use self::helper::Helpers;
pub use self::wish::Wish;
use crate::store::{Installation, Installed, Inventory, Prefix, seize};
use crate::{Catalogue, CatalogueError, Language, Store, StoreError, Toolchain};

const DEBIAN_BASE_MB: u64 = 200;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("{0}")]
    Refused(String),
    #[error("{program} is needed and is not on PATH; {remedy}")]
    MissingHelper { program: &'static str, remedy: &'static str },
    #[error("cannot {step}:\n{said}\n{remedy}")]
    Failed { step: String, said: String, remedy: &'static str },
    #[error("the disk is full; free some space or choose another --data-dir, then run the same command again")]
    DiskFull,
    #[error("cannot write to the data folder: {0}")]
    Unwritable(io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Catalogue(#[from] CatalogueError),
}

impl From<io::Error> for InstallError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Unwritable(error),
        }
    }
}

type Result<T, E = InstallError> = std::result::Result<T, E>;

pub enum Progress<'a> {
    Step(&'a str),
    /// A line of a helper program's output.
    Detail(&'a str),
}

/// The one writer of a store. Dropping it deletes the trees that nothing needs.
pub struct Installer {
    store: Store,
    inventory: Inventory,
    helpers: Helpers,
    debian_mirror: Option<String>,
    /// Folders beyond the store to delete once nothing uses them.
    stale: Vec<PathBuf>,
    _lock: File,
}

/// New trees that no job sees yet.
pub struct Draft {
    next: Installed,
    /// What each wish came to.
    pub toolchains: Vec<(Wish, Result<Toolchain>)>,
}

impl Installer {
    /// Waits for any other installer to finish.
    pub fn open(
        store: Store,
        debian_mirror: Option<String>,
        report: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self> {
        fs::create_dir_all(store.tree(""))?;
        let lock = File::create(store.folder.join("lock"))?;
        if lock.try_lock().is_err() {
            report(Progress::Step("Waiting for another installation to finish"));
            lock.lock()?;
        }
        let helpers = Helpers::new(Arc::new(report));
        let installer =
            Self { inventory: store.read()?.inventory, store, helpers, debian_mirror, stale: Vec::new(), _lock: lock };
        installer.sweep();
        Ok(installer)
    }

    /// Whether `wish` is installed just as the catalogue describes it.
    pub fn has(&self, wish: &Wish) -> bool {
        self.installation(wish).is_some_and(|one| *one == self.wanted(wish))
    }

    /// The installed versions of a language.
    pub fn versions(&self, language: &Arc<Language>) -> Vec<Wish> {
        let own = self.inventory.installed.iter().filter(|one| one.language == language.name);
        own.map(|one| Wish { language: language.clone(), version: one.version.clone(), libraries: Vec::new() })
            .collect()
    }

    /// Roughly how much disk `wishes` will take.
    pub fn size_mb(&self, wishes: &[Wish]) -> u64 {
        let new = wishes.iter().filter(|wish| self.installation(wish).is_none());
        let base = if self.inventory.root.is_none() { DEBIAN_BASE_MB } else { 0 };
        let libraries = wishes.iter().filter(|wish| !self.has(wish)).map(Wish::libraries_mb);
        base + new.map(|wish| wish.install().size_mb).chain(libraries).sum::<u64>()
    }

    pub fn free_mb(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.store.folder).map_err(io::Error::from)?;
        Ok((disk.f_bavail * disk.f_frsize) >> 20)
    }

    /// Fails, before anything is downloaded, if a program that `wishes` need is missing.
    pub fn check_helpers(&self, wishes: &[Wish]) -> Result<()> {
        let needs_conda = wishes.iter().any(|wish| self.wanted(wish).prefix.is_some_and(|new| new.tree.is_empty()));
        self.helpers.check(self.inventory.root.is_none(), needs_conda)
    }

    pub fn draft(&self, wishes: &[Wish]) -> Result<Draft> {
        let mut wanted: Vec<_> = wishes.iter().map(|wish| self.wanted(wish)).collect();
        let mut packages: BTreeSet<_> = wanted.iter().flat_map(|one| one.debian.clone()).collect();
        packages.extend(self.inventory.root.iter().flat_map(|root| root.packages.clone()));
        let mut made = Vec::new();
        let root = thread::scope(|scope| {
            scope.spawn(|| made = self.make_prefixes(wishes, &mut wanted));
            self.root_with(packages)
        });
        // The ledger may be on this disk too, and matters more than saving a download.
        let mut errors = made.iter().filter_map(|made: &Result<()>| made.as_ref().err()).chain(root.as_ref().err());
        if errors.any(|error| matches!(error, InstallError::DiskFull)) {
            self.forget_downloads();
        }
        let next = Installed::new(self.store.clone(), Inventory { root: Some(root?), installed: wanted });
        let lost = || InstallError::Refused("its files are missing; remove it and install it again".into());
        let toolchains = wishes.iter().zip(&next.inventory.installed).zip(made).map(|((wish, one), made)| {
            (wish.clone(), made.and_then(|()| next.toolchain(&wish.language, one).ok_or_else(lost)))
        });
        Ok(Draft { toolchains: toolchains.collect(), next })
    }

    /// Makes the drafted toolchains of `passed` the ones that jobs get.
    pub fn commit(&mut self, draft: Draft, passed: &[Wish]) -> Result<()> {
        let Inventory { root, installed } = draft.next.inventory.clone();
        drop(draft);
        let has_passed = |one: &Installation| passed.iter().any(|wish| wish.is(one));
        let kept = self.inventory.installed.iter().filter(|one| !has_passed(one)).cloned();
        let installed = kept.chain(installed.into_iter().filter(has_passed)).collect();
        // A first root is worth keeping, even if nothing has passed on it.
        let root = if passed.is_empty() { self.inventory.root.clone().or(root) } else { root };
        self.replace(Inventory { root, installed })
    }

    /// Removes `unwanted` with their caches, and the Debian packages that nothing else needs.
    pub fn remove(&mut self, catalogue: &Catalogue, unwanted: &[Wish]) -> Result<()> {
        let mut next = self.inventory.clone();
        next.installed.retain(|one| !unwanted.iter().any(|wish| wish.is(one)));
        for one in &next.installed {
            let mut needed =
                catalogue.find(&one.language).into_iter().flat_map(|it| &it.install).flat_map(|it| &it.with);
            if let Some(name) = needed.find(|&name| unwanted.iter().any(|wish| wish.to_string() == *name)) {
                return Err(InstallError::Refused(format!("{} needs {name}; remove both, or neither", one.language)));
            }
        }
        let present = Installed::new(self.store.clone(), self.inventory.clone());
        let going = unwanted.iter().filter_map(|wish| present.toolchain(&wish.language, self.installation(wish)?));
        self.stale = going.map(|toolchain| toolchain.cache(&self.store.data_dir)).collect();
        drop(present);

        next.root = next.root.filter(|_| !next.installed.is_empty());
        // First what needs no room, since a full disk is a usual reason to remove.
        self.replace(next.clone())?;
        if next.root.is_some() {
            next.root = Some(self.root_with(next.installed.iter().flat_map(|one| one.debian.clone()).collect())?);
            self.replace(next)?;
        }
        Ok(())
    }

    /// Until this is called, an installation that is run again downloads nothing twice.
    pub fn forget_downloads(&self) {
        self.helpers.delete(&self.store.folder.join("downloads"));
    }

    fn installation(&self, wish: &Wish) -> Option<&Installation> {
        self.inventory.find(&wish.language.name, &wish.version)
    }

    /// Its prefix has no tree yet, unless there is one with just these contents.
    fn wanted(&self, wish: &Wish) -> Installation {
        let prefix = wish.conda().map(|conda| {
            let present = self.installation(wish).and_then(|one| one.prefix.as_ref());
            let libraries = libraries::merge(present.map(|prefix| &prefix.libraries), wish);
            let mut known = present.into_iter().chain(self.inventory.prefixes());
            let same = known.find(|known| known.conda == conda && known.libraries == libraries);
            same.cloned().unwrap_or(Prefix { conda, libraries, ..Prefix::default() })
        });
        let debian = wish.install().debian.iter().cloned().collect();
        Installation { language: wish.language.name.clone(), version: wish.version.clone(), debian, prefix }
    }

    fn make_prefixes(&self, wishes: &[Wish], wanted: &mut [Installation]) -> Vec<Result<()>> {
        let mut known: Vec<_> = self.inventory.prefixes().cloned().collect();
        let make = |(wish, one): (&Wish, &mut Installation)| {
            if let Some(prefix) = one.prefix.as_mut().filter(|prefix| prefix.tree.is_empty()) {
                *prefix = self.make_prefix(wish, prefix, &known)?;
                known.push(prefix.clone());
            }
            Ok(())
        };
        wishes.iter().zip(wanted).map(make).collect()
    }

    fn replace(&mut self, inventory: Inventory) -> Result<()> {
        self.store.write(&inventory)?;
        self.inventory = inventory;
        self.sweep();
        Ok(())
    }

    /// An unused name in `trees/`.
    fn new_tree(&self, kind: &str) -> String {
        format!("{kind}-{:012x}", fastrand::u64(..1 << 48))
    }

    /// Deletes what the inventory does not name. False if some of it is still in use.
    fn sweep(&self) -> bool {
        let trees = fs::read_dir(self.store.tree("")).into_iter().flatten().flatten();
        let unnamed = trees.filter(|tree| self.inventory.trees().all(|name| tree.file_name() != **name));
        let unneeded = unnamed.map(|tree| tree.path()).chain(self.stale.iter().filter(|path| path.exists()).cloned());
        unneeded.filter(|folder| seize(folder).map(|_held| self.helpers.delete(folder)).is_none()).count() == 0
    }

    fn downloads(&self, kind: &str) -> Result<PathBuf> {
        let folder = self.store.folder.join("downloads").join(kind);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}

impl Drop for Installer {
    fn drop(&mut self) {
        // A server lets go of what was replaced within a second or so. What a long job holds goes the next time.
        (0..12).take_while(|_| !self.sweep()).for_each(|_| thread::sleep(Duration::from_millis(250)));
    }
}
