//! Turns the store's records into toolchains.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tollbox_sandbox::Entry;

use crate::inventory::{DebianRoot, Installation, Inventory, Prefix};
use crate::store::{JOBS_ETC, LIBRARIES_DIR, LOCK_FILE, PREFIX_DIR, PREFIX_IN_TREE, Store, StoreError, lease};
use crate::{Catalogue, Contents, InEnvironment, Language, Toolchain};

/// A snapshot of the store, with a lease on each of its trees.
pub struct Installed {
    store: Store,
    pub(crate) inventory: Inventory,
    /// By tree. A lease is missing if its tree was deleted just after the inventory was read.
    leases: BTreeMap<String, Arc<File>>,
}

impl Installed {
    pub fn read(store: &Store) -> Result<Self, StoreError> {
        Ok(Self::new(store.clone(), store.read()?))
    }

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

    /// Each environment's name, with the languages and packages that it was asked to hold.
    pub fn environments(&self) -> impl Iterator<Item = (&str, &[String], &Contents)> {
        self.inventory.environments.iter().map(|it| (&*it.name, &*it.packages.languages, &it.contents))
    }

    pub fn lock_file(&self, environment: &str) -> Option<PathBuf> {
        Some(self.store.tree(&self.inventory.environment(environment)?.tree).join(LOCK_FILE))
    }

    /// One for each of its languages that the catalogue has.
    pub fn toolchains_in(&self, environment: &str, catalogue: &Catalogue) -> Vec<Toolchain> {
        let Some(environment) = self.inventory.environment(environment) else { return Vec::new() };
        let members =
            Vec::from_iter(environment.installed.iter().filter_map(|it| Some((catalogue.find(&it.language)?, it))));
        let mut variables = BTreeMap::from([("PATH".into(), format!("{PREFIX_DIR}/bin:/usr/local/bin:/usr/bin:/bin"))]);
        let mut entries = BTreeMap::new();
        for (language, installation) in &members {
            let filled =
                language.env.iter().map(|(name, value)| (name.clone(), value.replace("{prefix}", installation.top())));
            variables.extend(filled.filter(|(_, value)| !value.contains('{')));
            entries.extend(self.extra_entries(language, &environment.root));
        }
        // Node and Cargo look for these in each folder above a project.
        let libraries = Path::new(PREFIX_DIR).join(LIBRARIES_DIR);
        entries.extend(
            ["node_modules", ".cargo"].map(|name| (Path::new("/").join(name), Entry::Link(libraries.join(name)))),
        );
        entries.insert(PREFIX_DIR.into(), Entry::Mount(self.store.tree(&environment.tree).join(PREFIX_IN_TREE)));

        let (name, contents) = (environment.name.clone(), environment.contents.clone());
        let shared = Arc::new(InEnvironment { name, contents, variables });
        let toolchain = |&(language, installation): &(&Arc<Language>, &Installation)| {
            let mut toolchain = self.on_root(language, installation, &environment.root)?;
            toolchain.leases.push(self.leases.get(&environment.tree)?.clone());
            toolchain.entries.extend(entries.clone());
            toolchain.packages = environment.importable.get(&language.name).cloned().unwrap_or_default();
            Some(Toolchain { environment: Some(shared.clone()), ..toolchain })
        };
        members.iter().filter_map(toolchain).collect()
    }

    /// `None` if its trees are gone.
    pub(crate) fn toolchain(&self, language: &Arc<Language>, installation: &Installation) -> Option<Toolchain> {
        let (root, prefix) = (self.inventory.root.as_ref()?, installation.prefix.as_ref());
        language.install.as_ref()?;
        let mut toolchain = self.on_root(language, installation, root)?;
        if let Some(Prefix { tree, importable, .. }) = prefix {
            toolchain.leases.push(self.leases.get(tree)?.clone());
            toolchain.entries.push((PREFIX_DIR.into(), Entry::Mount(self.store.tree(tree))));
            toolchain.packages = importable.clone();
        }
        toolchain.entries.extend(self.extra_entries(language, root));
        Some(toolchain)
    }

    /// A toolchain that has only its Debian root so far.
    fn on_root(&self, language: &Arc<Language>, installation: &Installation, root: &DebianRoot) -> Option<Toolchain> {
        let (top, prefix) = (self.store.tree(&root.tree), installation.prefix.as_ref().map_or("", |it| &it.tree));
        let mounts =
            [("/etc", JOBS_ETC), ("/usr", "usr")].map(|(path, part)| (path.into(), Entry::Mount(top.join(part))));
        let merged = ["bin", "sbin", "lib", "lib64"].map(|name| (Path::new("/").join(name), format!("usr/{name}")));
        Some(Toolchain {
            language: language.clone(),
            program: Path::new(installation.top()).join("bin").join(&language.program),
            entries: mounts
                .into_iter()
                .chain(merged.map(|(path, target)| (path, Entry::Link(target.into()))))
                .collect(),
            stamp: format!("{} {:?} {prefix}", root.edition, installation.debian),
            packages: Vec::new(),
            leases: vec![self.leases.get(&root.tree)?.clone()],
            environment: None,
        })
    }

    /// The mounts and links that a language's file asks for.
    fn extra_entries(&self, language: &Language, root: &DebianRoot) -> Vec<(PathBuf, Entry)> {
        let Some(install) = &language.install else { return Vec::new() };
        let top = self.store.tree(&root.tree);
        let mounts =
            install.mounts.iter().map(|path| (path.into(), Entry::Mount(top.join(path.trim_start_matches('/')))));
        mounts.chain(install.links.iter().map(|(path, target)| (path.into(), Entry::Link(target.into())))).collect()
    }
}

impl Installation {
    /// The directory whose `bin` holds its program.
    fn top(&self) -> &'static str {
        if self.prefix.is_some() { PREFIX_DIR } else { "/usr" }
    }
}
