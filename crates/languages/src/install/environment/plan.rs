//! Everything that an environment needs, from what it was asked to hold.

use std::collections::BTreeSet;

use crate::environment::package_name;
use crate::install::error::{InstallError, Result};
use crate::install::spec::{InstallSpec, name};
use crate::{Catalogue, EnvironmentSpec, Lock, Manager};

/// Projects are unpacked and patched with these, by the shell.
const SHELL: &str = "bash";
const TOOLS: [&str; 2] = ["patch", "unzip"];
/// For libraries that come as source code.
const BUILD_TOOLS: [&str; 4] = ["g++", "git", "make", "pkgconf"];

pub struct Plan {
    /// As the lock file will have it.
    pub asked: EnvironmentSpec,
    /// With what the languages need, and with no lock.
    pub packages: EnvironmentSpec,
    pub languages: Vec<InstallSpec>,
}

impl Plan {
    pub fn new(catalogue: &Catalogue, asked: EnvironmentSpec) -> Result<Self> {
        let languages = languages(catalogue, &asked)?;
        let mut packages = EnvironmentSpec::default();
        // A version that was asked for comes last, and so replaces another language's default.
        let (default, versioned): (Vec<_>, Vec<_>) = languages.iter().partition(|spec| spec.version.is_empty());
        for spec in default.into_iter().chain(versioned) {
            let install = spec.install();
            let mut own = EnvironmentSpec { debian: install.debian.clone(), ..EnvironmentSpec::default() };
            own.conda = spec.conda().unwrap_or_default();
            own.debian.extend(install.manager.iter().flat_map(|_| BUILD_TOOLS.map(String::from)));
            match install.manager {
                Some(Manager::Pip) => own.pip = install.libraries.clone(),
                Some(Manager::Npm) => own.npm = install.libraries.iter().map(|it| npm_dependency(it)).collect(),
                None => {}
            }
            packages.add(own);
        }
        // micromamba would take it for an option.
        if let Some(line) = asked
            .conda
            .iter()
            .chain(asked.lock.iter().flat_map(|lock| &lock.conda))
            .find(|line| package_name(line).is_none())
        {
            return Err(InstallError::NotCondaPackage(line.clone()));
        }
        packages.add(asked.clone());
        packages.debian.extend(TOOLS.map(String::from));
        packages.debian = sorted(packages.debian.iter().map(|name| name.trim().to_lowercase()));
        packages.conda = sorted(packages.conda);
        packages.languages = sorted(languages.iter().map(InstallSpec::to_string));
        (packages.lock, packages.preferred) = (None, Lock::default());
        Ok(Self { asked, packages, languages })
    }

    /// The conda-forge packages to install with their dependencies, and those to install without.
    pub fn conda(&self) -> (Vec<String>, Vec<String>) {
        if let Some(lock) = &self.asked.lock {
            return (Vec::new(), lock.conda.clone());
        }
        let alone = self.languages.iter().filter(|spec| spec.install().conda_alone).flat_map(InstallSpec::conda);
        let alone = BTreeSet::from_iter(alone.flatten().map(|package| package_name(&package)));
        self.packages.conda.iter().cloned().partition(|package| !alone.contains(&package_name(package)))
    }
}

/// Each language once: in the version last named, else in its default.
fn languages(catalogue: &Catalogue, asked: &EnvironmentSpec) -> Result<Vec<InstallSpec>> {
    let implied =
        [("python", !asked.pip.is_empty()), ("javascript", !asked.npm.is_empty()), ("rust", !asked.crates.is_empty())];
    let implied = implied.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name));
    let names = [SHELL].into_iter().chain(implied).chain(asked.languages.iter().map(String::as_str));
    let named = names.map(|name| InstallSpec::parse(catalogue, name)).collect::<Result<Vec<_>>>()?;
    let mut chosen: Vec<InstallSpec> = Vec::new();
    for spec in named.iter().cloned().chain(InstallSpec::with_dependencies(catalogue, named.clone())?) {
        if chosen.iter().all(|known| known.language.name != spec.language.name) {
            let mut same = named.iter().rev().filter(|other| other.language.name == spec.language.name);
            chosen.push(same.find(|other| !other.version.is_empty()).cloned().unwrap_or(spec));
        }
    }
    Ok(chosen)
}

/// `chai@4` as `package.json` has it.
fn npm_dependency(library: &str) -> (String, String) {
    let name = name(library);
    (name.into(), library[name.len()..].strip_prefix('@').unwrap_or("*").into())
}

fn sorted(items: impl IntoIterator<Item = String>) -> Vec<String> {
    BTreeSet::from_iter(items).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_asked_for_replaces_a_languages_own_choice() {
        let catalogue = Catalogue::load("/nonexistent".as_ref()).unwrap();
        let asked = "languages = ['Node@22', 'typescript', 'js', 'kotlin']\npip = ['PyTest<8']\nnpm.chai = '5'";
        let plan = Plan::new(&catalogue, toml::from_str(asked).unwrap()).unwrap();
        assert_eq!(plan.packages.languages, ["bash", "java", "javascript@22", "kotlin", "python", "typescript"]);
        assert_eq!(
            plan.conda(),
            (["nodejs=22", "pip", "python=3.14"].map(String::from).into(), vec!["kotlin=2".into()])
        );
        assert_eq!((&*plan.packages.pip, &*plan.packages.npm["chai"]), (&["PyTest<8".to_owned()][..], "5"));
    }
}
