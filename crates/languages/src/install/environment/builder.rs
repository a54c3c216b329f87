//! Makes an environment's trees. It starts from a copy of the nearest environment, and redoes only what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use super::container::Container;
use super::ecosystems::{self, Versions};
use super::plan::Plan;
use super::sharing::share_files;
use crate::environment::package_name;
use crate::install::conda;
use crate::install::debian::{self, RootBuilder};
use crate::install::error::Result;
use crate::install::spec::InstallSpec;
use crate::install::tools::{Tools, shell};
use crate::inventory::{DebianRoot, Environment, Installation, Inventory, Prefix};
use crate::store::{LOCK_FILE, PREFIX_IN_TREE, Store};
use crate::{Contents, EnvironmentSpec, Lock, Manager};

const LOCK_HEADER: &str = "# `tollbox env create NAME FILE` builds the same environment from this file.\n";

pub struct EnvironmentBuilder<'a> {
    pub store: &'a Store,
    pub tools: &'a Tools,
    pub mirror: Option<&'a str>,
    pub inventory: &'a Inventory,
}

/// An environment to start from.
struct Base<'a> {
    environment: &'a Environment,
    lock: Lock,
}

impl EnvironmentBuilder<'_> {
    pub fn is_same(&self, existing: &Environment, plan: &Plan) -> Result<bool> {
        let lock = self.lock_of(existing)?;
        Ok(existing.packages == plan.packages && plan.asked.lock.as_ref().is_none_or(|asked| *asked == lock))
    }

    pub fn build(&self, name: &str, plan: Plan) -> Result<Environment> {
        let tree = Store::new_tree_name("environment");
        let (prefix, base) = (self.store.tree(&tree).join(PREFIX_IN_TREE), self.nearest(&plan)?);
        fs::create_dir(self.store.tree(&tree))?;
        let mut started = Ok(Vec::new());
        let root = thread::scope(|scope| {
            scope.spawn(|| started = self.start_prefix(&plan, base.as_ref(), &prefix));
            self.root(&plan)
        })?;
        let lock = Lock { conda: started?, debian: debian::versions(&self.store.tree(&root.tree))?, ..Lock::default() };
        let lock = self.fill_prefix(&plan, base.as_ref(), &root, &prefix, lock)?;
        let others = self.inventory.environments.iter().map(|other| self.prefix_of(other));
        let others = others.chain(self.inventory.prefixes().map(|other| self.store.tree(&other.tree)));
        share_files(&prefix, &Vec::from_iter(others))?;

        let installation = |spec: &InstallSpec| Installation {
            language: spec.language.name.clone(),
            version: spec.version.clone(),
            debian: spec.install().debian.iter().cloned().collect(),
            prefix: spec.conda().map(|conda| {
                let tree = self.first_with(spec, &lock, base.as_ref()).unwrap_or(tree.clone());
                Prefix { tree, conda, ..Prefix::default() }
            }),
        };
        let installed = plan.languages.iter().map(installation).collect();
        let (importable, contents) = (importable(&plan, &prefix), contents(&plan.packages, &lock));
        let text =
            toml::to_string_pretty(&EnvironmentSpec { lock: Some(lock), ..plan.asked }).map_err(io::Error::other)?;
        fs::write(self.store.tree(&tree).join(LOCK_FILE), [LOCK_HEADER, &text].concat())?;
        Ok(Environment { name: name.into(), root, tree, packages: plan.packages, installed, importable, contents })
    }

    /// Of the environments that hold nothing that could not be taken out again, the one that differs least.
    fn nearest(&self, Plan { asked, packages: wanted, .. }: &Plan) -> Result<Option<Base<'_>>> {
        let unnamed = |spec: &EnvironmentSpec| {
            Vec::from_iter(spec.pip.iter().filter(|it| package_name(it).is_none() || it.contains('@')).cloned())
        };
        let mut bases = Vec::new();
        for environment in &self.inventory.environments {
            let (has, lock) = (&environment.packages, self.lock_of(environment)?);
            let is_within = has.debian.iter().all(|package| wanted.debian.contains(package))
                && (has.pip.is_empty() || !wanted.pip.is_empty() && unnamed(has) == unnamed(wanted))
                && (has.npm.is_empty() || !wanted.npm.is_empty())
                && (has.crates.is_empty() || !wanted.crates.is_empty());
            if is_within && asked.lock.as_ref().map_or(has.conda == wanted.conda, |asked| asked.conda == lock.conda) {
                bases.push(Base { environment, lock });
            }
        }
        let items = |spec: &EnvironmentSpec| {
            BTreeSet::from_iter(spec.pip.iter().chain(spec.npm.keys()).chain(spec.crates.keys()).cloned())
        };
        Ok(bases
            .into_iter()
            .min_by_key(|base| items(&base.environment.packages).symmetric_difference(&items(wanted)).count()))
    }

    fn root(&self, plan: &Plan) -> Result<DebianRoot> {
        let packages = BTreeSet::from_iter(plan.packages.debian.iter().cloned());
        // Taking a package out is much quicker than fetching one.
        let cost = |root: &&DebianRoot| (packages.difference(&root.packages).count(), root.packages.len());
        let pins = &plan.asked.lock.as_ref().map(|lock| lock.debian.clone()).unwrap_or_default();
        let Self { store, tools, mirror, .. } = *self;
        RootBuilder { store, tools, mirror, pins }.build(self.inventory.roots().min_by_key(cost), packages)
    }

    /// Puts conda-forge's packages in place without running any, and returns their builds.
    fn start_prefix(&self, plan: &Plan, base: Option<&Base>, prefix: &Path) -> Result<Vec<String>> {
        if let Some(Base { environment, lock }) = base {
            let mut copy = shell(r#"cp -al "$1" "$2""#);
            self.tools.run("copy an environment", "", copy.arg(self.prefix_of(environment)).arg(prefix))?;
            return Ok(lock.conda.clone());
        }
        let (resolved, alone) = plan.conda();
        let options = ["--skip-run-link-scripts", "--no-pyc", "--no-deps"];
        for (packages, options) in [(resolved, &options[..2]), (alone, &options[..])] {
            if !packages.is_empty() {
                conda::install(self.store, self.tools, prefix, &packages, options)?;
            }
        }
        // Cached packages may be the very files that other trees hold.
        self.tools.run("finish the prefix", "", shell(r#"mkdir -p "$1"; chmod -R go-w "$1""#).arg(prefix))?;
        Ok(conda::builds(prefix))
    }

    fn fill_prefix(
        &self,
        plan: &Plan,
        base: Option<&Base>,
        root: &DebianRoot,
        prefix: &Path,
        mut lock: Lock,
    ) -> Result<Lock> {
        let container = Container { tools: self.tools, root: self.store.tree(&root.tree), prefix: prefix.into() };
        let (nothing, Plan { asked, packages: wanted, .. }) = (EnvironmentSpec::default(), plan);
        let (had, was) = base.map_or((&nothing, &nothing.preferred), |base| (&base.environment.packages, &base.lock));
        let (exact, has_same_root) = (asked.lock.as_ref(), base.is_some_and(|base| base.environment.root == *root));
        let versions = |part: fn(&Lock) -> &String| {
            let preferred = Some(&asked.preferred).filter(|lock| !part(lock).is_empty());
            Versions { lock: part(exact.or(preferred).unwrap_or(was)), are_exact: exact.is_some() }
        };
        if base.is_none() {
            ecosystems::finish_conda(&container)?;
        }
        (lock.pip, lock.npm, lock.crates) = (was.pip.clone(), was.npm.clone(), was.crates.clone());
        if exact.map_or(wanted.pip != had.pip, |exact| exact.pip != was.pip) {
            lock.pip = ecosystems::install_pip(&container, &wanted.pip, exact.map(|lock| &*lock.pip))?;
        }
        let npm = versions(|lock| &lock.npm);
        if !wanted.npm.is_empty() && (wanted.npm != had.npm || npm.lock != was.npm) {
            lock.npm = ecosystems::install_npm(&container, &wanted.npm, npm)?;
        }
        let crates = versions(|lock| &lock.crates);
        if !wanted.crates.is_empty() && (wanted.crates != had.crates || crates.lock != was.crates || !has_same_root) {
            lock.crates = ecosystems::install_crates(&container, &wanted.crates, crates)?;
        }
        if wanted.languages.iter().any(|name| name.split('@').next() == Some("java")) && !has_same_root {
            ecosystems::list_jars(&container, &asked.debian)?;
        }
        container.seal()?;
        Ok(lock)
    }

    /// The tree that first held the same build of this toolchain, if any did.
    fn first_with(&self, spec: &InstallSpec, lock: &Lock, base: Option<&Base>) -> Option<String> {
        let names = Vec::from_iter(spec.conda()?.iter().map(|package| package_name(package)));
        let own =
            |builds: Vec<String>| Vec::from_iter(builds.into_iter().filter(|it| names.contains(&package_name(it))));
        let is_it = |installation: &&Installation| installation.language == spec.language.name;
        let inherited =
            base.into_iter().flat_map(|base| &base.environment.installed).filter(is_it).flat_map(|it| &it.prefix);
        let installed = self.inventory.installed.iter().filter(is_it).flat_map(|it| &it.prefix);
        let same =
            installed.filter(|prefix| own(conda::builds(&self.store.tree(&prefix.tree))) == own(lock.conda.clone()));
        inherited.chain(same).next().map(|prefix| prefix.tree.clone())
    }

    fn prefix_of(&self, environment: &Environment) -> PathBuf {
        self.store.tree(&environment.tree).join(PREFIX_IN_TREE)
    }

    fn lock_of(&self, environment: &Environment) -> Result<Lock> {
        Ok(EnvironmentSpec::parse_lock(&self.store.tree(&environment.tree).join(LOCK_FILE))?.lock.unwrap_or_default())
    }
}

fn importable(Plan { packages, languages, .. }: &Plan, prefix: &Path) -> BTreeMap<String, Vec<String>> {
    let of_manager = |spec: &InstallSpec| match spec.install().manager? {
        Manager::Pip => Some((spec.language.name.clone(), Manager::Pip.importable(prefix))),
        Manager::Npm => Some((spec.language.name.clone(), packages.npm.keys().cloned().collect())),
    };
    let crates = ("rust".into(), packages.crates.keys().cloned().collect());
    languages.iter().filter_map(of_manager).chain([crates]).collect()
}

fn contents(packages: &EnvironmentSpec, lock: &Lock) -> Contents {
    let debian = lock.debian.clone().into_iter().filter(|(name, _)| packages.debian.contains(name));
    let all = [
        ("debian", debian.collect()),
        ("conda", ecosystems::versions_of(&packages.conda, &lock.conda)),
        ("pip", ecosystems::versions_of(&packages.pip, &lock.pip)),
        ("npm", ecosystems::npm_versions(&packages.npm, &lock.npm)),
        ("crates", ecosystems::crate_versions(&packages.crates, &lock.crates)),
    ];
    all.into_iter()
        .filter(|(_, versions)| !versions.is_empty())
        .map(|(source, versions)| (source.into(), versions))
        .collect()
}
