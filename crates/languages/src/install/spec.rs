//! What an operator asks to have installed.

use std::fmt;
use std::sync::Arc;

use super::error::{InstallError, Result};
use crate::definition::Install;
use crate::inventory::Installation;
use crate::{Catalogue, Language, Set};

/// A guess: numpy takes 60 MB, and most take less.
const LIBRARY_MB: u64 = 60;

/// One version of a language that can be installed.
#[derive(Clone)]
pub struct InstallSpec {
    pub language: Arc<Language>,
    /// Empty for the default.
    pub version: String,
    /// Libraries beyond those that the language always has.
    pub libraries: Vec<String>,
    /// The names of installed libraries to take out.
    pub unwanted: Vec<String>,
}

impl InstallSpec {
    /// Reads `NAME` or `NAME@VERSION`.
    pub fn parse(catalogue: &Catalogue, text: &str) -> Result<Self> {
        let (name, version) = text.split_once('@').unwrap_or((text, ""));
        Self::new(catalogue.known(name)?, version.trim().trim_start_matches(['v', 'V']))
    }

    pub fn new(language: &Arc<Language>, version: &str) -> Result<Self> {
        let Some(install) = &language.install else {
            return Err(InstallError::NotInstallable { language: language.name.clone() });
        };
        if !version.is_empty() && version.split('.').any(|part| part.parse::<u32>().is_err()) {
            return Err(InstallError::InvalidVersion { language: language.name.clone() });
        }
        if !version.is_empty() && install.versioned.is_none() {
            return Err(InstallError::HasOneVersion { language: language.name.clone() });
        }
        let is_default = install.versioned.iter().any(|name| install.conda.contains(&format!("{name}={version}")));
        let version = if is_default { "" } else { version };
        Ok(Self::of_version(language, version))
    }

    pub(super) fn of_version(language: &Arc<Language>, version: &str) -> Self {
        let (language, version) = (language.clone(), version.into());
        Self { language, version, libraries: Vec::new(), unwanted: Vec::new() }
    }

    /// The members of `set`, the most used first.
    pub fn of_set(catalogue: &Catalogue, set: Set) -> Result<Vec<Self>> {
        let mut specs = Vec::new();
        for language in catalogue.languages() {
            let Some(install) = language.install.as_ref().filter(|install| install.set <= set) else { continue };
            let others = install.other_versions.iter().filter(|_| set == Set::All);
            for version in [""].into_iter().chain(others.map(String::as_str)) {
                let libraries = if set >= Set::Popular { install.popular_libraries.clone() } else { Vec::new() };
                specs.push(Self { libraries, ..Self::new(language, version)? });
            }
        }
        specs.sort_by_key(|spec| (!spec.version.is_empty(), spec.install().set));
        Ok(specs)
    }

    /// Each of `specs` once, after the languages that it is installed `with`.
    pub fn with_dependencies(catalogue: &Catalogue, specs: Vec<Self>) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for spec in specs {
            // Dependencies are not followed further, so a language's file must name them all.
            let needed = spec.install().with.iter().map(|name| Self::parse(catalogue, name));
            for spec in needed.collect::<Result<Vec<_>>>()?.into_iter().chain([spec]) {
                match all.iter_mut().find(|known| known.to_string() == spec.to_string()) {
                    Some(known) => known.libraries.extend(spec.libraries),
                    None => all.push(spec),
                }
            }
        }
        Ok(all)
    }

    pub(super) fn install(&self) -> &Install {
        self.language.install.as_ref().expect("`new` refuses a language that cannot be installed")
    }

    /// The conda-forge packages, or `None` if the language needs no prefix.
    pub(super) fn conda(&self) -> Option<Vec<String>> {
        let Install { conda, versioned, .. } = self.install();
        let mut packages = conda.clone();
        if let Some(name) = versioned.as_ref().filter(|_| !self.version.is_empty()) {
            packages.retain(|package| package.split('=').next() != Some(name));
            packages.insert(0, format!("{name}={}", self.version));
        }
        Some(packages).filter(|packages| !packages.is_empty())
    }

    /// Whether `library`, in whatever version, is among [`Self::unwanted`].
    pub fn removes(&self, library: &str) -> bool {
        self.unwanted.iter().any(|name| is_named(library, name))
    }

    pub(super) fn libraries_mb(&self) -> u64 {
        self.libraries.len() as u64 * LIBRARY_MB
    }

    pub(super) fn describes(&self, installation: &Installation) -> bool {
        installation.language == self.language.name && installation.version == self.version
    }
}

impl fmt::Display for InstallSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let at = if self.version.is_empty() { "" } else { "@" };
        formatter.pad(&format!("{}{at}{}", self.language.name, self.version))
    }
}

/// Whether the two are the same library, in whatever versions.
pub fn is_named(library: &str, other: &str) -> bool {
    name(library).eq_ignore_ascii_case(name(other))
}

/// A library's name without its version. An npm scope starts with `@` too.
pub fn name(library: &str) -> &str {
    let end = library.char_indices().skip(1).find(|&(_, c)| "=<>!~@[ ".contains(c));
    end.map_or(library, |(end, _)| &library[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in() -> Catalogue {
        Catalogue::load("/nonexistent".as_ref()).unwrap()
    }

    #[test]
    fn a_version_picks_its_package() {
        let catalogue = built_in();
        let conda =
            |text| InstallSpec::parse(&catalogue, text).map(|spec| (spec.to_string(), spec.conda().unwrap().join(" ")));
        assert_eq!(conda("Python3@3.9").unwrap(), ("python@3.9".into(), "python=3.9 pip".into()));
        assert_eq!(conda("node@v24").unwrap(), ("javascript".into(), "nodejs=24".into()));
        assert_eq!(conda("java@25").unwrap().1, "openjdk=25");
        for wrong in ["python@3.x", "python@3.9 --force", "bash@4", "pyton"] {
            assert!(conda(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn each_set_holds_what_its_languages_need() {
        let catalogue = built_in();
        for set in [Set::Core, Set::Popular, Set::All] {
            let members = InstallSpec::of_set(&catalogue, set).unwrap();
            assert_eq!(
                InstallSpec::with_dependencies(&catalogue, members.clone()).unwrap().len(),
                members.len(),
                "{set:?}"
            );
        }
    }

    #[test]
    fn every_language_can_be_installed_and_checked() {
        for language in built_in().languages() {
            assert!(language.install.is_some() && language.failing.is_some(), "{}", language.name);
        }
    }
}
