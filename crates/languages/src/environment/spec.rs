//! What an operator asks an environment to hold.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 64;
/// A longer chain of `extends` is taken for a circle.
const MAX_EXTENDS: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum EnvironmentError {
    #[error(
        "an environment's name is up to {MAX_NAME_BYTES} letters, digits, `.`, `_` and `-`, and starts with a letter or digit"
    )]
    InvalidName,
    #[error("there is no environment `{0}`; `tollbox env list` shows them")]
    Unknown(String),
    #[error("`extends` goes round in a circle")]
    Circle,
    #[error("cannot use {}: {cause}", .path.display())]
    File { path: PathBuf, cause: String },
}

/// Each list is in its own ecosystem's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnvironmentSpec {
    /// An installed or built-in environment that this one adds to.
    pub extends: Option<String>,
    /// Each is `NAME` or `NAME@VERSION`.
    pub languages: Vec<String>,
    pub debian: Vec<String>,
    pub conda: Vec<String>,
    /// The lines of a `requirements.txt`.
    pub pip: Vec<String>,
    /// The `dependencies` of a `package.json`.
    pub npm: BTreeMap<String, String>,
    /// The `dependencies` of a `Cargo.toml`.
    pub crates: toml::Table,
    /// Present in a lock file: every version is then the one that it names.
    pub lock: Option<Lock>,
    /// A project's own lock files, whose versions the resolvers keep where they can.
    #[serde(skip)]
    pub(crate) preferred: Lock,
}

/// Every package of an environment, dependencies included, in its exact version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lock {
    pub debian: BTreeMap<String, String>,
    /// Each is `name=version=build`.
    pub conda: Vec<String>,
    pub pip: Vec<String>,
    /// The text of a `package-lock.json`.
    pub npm: String,
    /// The text of a `Cargo.lock`.
    pub crates: String,
}

impl EnvironmentSpec {
    /// Names are compared without regard to case or surrounding space.
    pub fn normal_name(name: &str) -> Result<String, EnvironmentError> {
        let name = name.trim().to_ascii_lowercase();
        let is_valid = name.len() <= MAX_NAME_BYTES
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if is_valid { Ok(name) } else { Err(EnvironmentError::InvalidName) }
    }

    /// The environments that the catalogue's `files` describe, by name.
    pub fn built_in(files: BTreeMap<String, String>) -> Result<BTreeMap<String, Self>, EnvironmentError> {
        let parse = |(file, text): (String, String)| {
            let name = file.strip_suffix(".toml")?.to_owned();
            let invalid =
                |error: toml::de::Error| EnvironmentError::File { path: file.into(), cause: error.to_string() };
            Some(toml::from_str(&text).map(|spec| (name, spec)).map_err(invalid))
        };
        files.into_iter().filter_map(parse).collect()
    }

    /// Takes in all that it `extends`: an installed environment's lock file, or else one of `built_in`.
    pub fn flattened(
        mut self,
        built_in: &BTreeMap<String, Self>,
        lock_file: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Self, EnvironmentError> {
        for _ in 0..MAX_EXTENDS {
            let Some(name) = self.extends.take() else { return Ok(self) };
            let name = Self::normal_name(&name)?;
            let mut base = match lock_file(&name) {
                Some(path) => Self::parse_lock(&path)?.into_base(),
                None => built_in.get(&name).cloned().ok_or(EnvironmentError::Unknown(name))?,
            };
            base.add(self);
            self = base;
        }
        Err(EnvironmentError::Circle)
    }

    /// Where both name a package, `other`'s version is taken.
    pub fn add(&mut self, other: Self) {
        // A lock holds only for exactly what it was made from.
        self.lock = other.lock.filter(|_| *self == Self::default());
        self.extends = other.extends.or(self.extends.take());
        self.languages.extend(other.languages);
        self.debian.extend(other.debian);
        for (own, more) in [(&mut self.conda, other.conda), (&mut self.pip, other.pip)] {
            own.retain(|line| {
                package_name(line).is_none() || more.iter().all(|new| package_name(new) != package_name(line))
            });
            own.extend(more);
        }
        self.npm.extend(other.npm);
        self.crates.extend(other.crates);
        for (own, more) in
            [(&mut self.preferred.npm, other.preferred.npm), (&mut self.preferred.crates, other.preferred.crates)]
        {
            if !more.is_empty() {
                *own = more;
            }
        }
    }

    pub(crate) fn parse_lock(path: &std::path::Path) -> Result<Self, EnvironmentError> {
        let invalid = |cause: String| EnvironmentError::File { path: path.into(), cause };
        let text = std::fs::read_to_string(path).map_err(|error| invalid(error.to_string()))?;
        toml::from_str(&text).map_err(|error| invalid(error.to_string()))
    }

    fn into_base(self) -> Self {
        Self { preferred: self.lock.unwrap_or_default(), lock: None, ..self }
    }
}

/// The name in a line for pip or conda, as pip compares them. `None` for an option or a bare URL.
pub(crate) fn package_name(line: &str) -> Option<String> {
    let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).unwrap_or(line.len());
    let is_name = end > 0 && !line.starts_with(['-', '.']) && !line[end..].starts_with(['+', ':', '/']);
    is_name.then(|| line[..end].to_ascii_lowercase().replace(['_', '.'], "-"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalogue;

    fn spec(text: &str) -> EnvironmentSpec {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn an_extension_replaces_the_versions_that_it_names() {
        let files = Catalogue::load("/nonexistent".as_ref()).unwrap().files_in("environments");
        let built_in = EnvironmentSpec::built_in(files).unwrap();
        let flat = spec("extends = ' Data'\npip = ['PANDAS<3']").flattened(&built_in, |_| None).unwrap();
        assert_eq!(
            Vec::from_iter(flat.pip.iter().filter(|line| line.to_lowercase().starts_with("pandas"))),
            ["PANDAS<3"]
        );
        assert!(flat.pip.contains(&"seaborn".into()) && flat.debian.contains(&"git".into()) && flat.extends.is_none());
        assert!(matches!(spec("extends = 'no'").flattened(&built_in, |_| None), Err(EnvironmentError::Unknown(_))));
    }

    #[test]
    fn a_lock_is_dropped_when_anything_is_added() {
        let (mut alone, locked) = (EnvironmentSpec::default(), spec("pip = ['six']\nlock.pip = ['six==1.0']"));
        alone.add(locked.clone());
        assert_eq!(alone, locked);
        alone.add(spec("pip = ['idna']"));
        assert_eq!(alone.lock, None);
    }

    #[test]
    fn a_name_is_safe_in_a_path() {
        assert_eq!(EnvironmentSpec::normal_name(" My-Env_1.0 ").unwrap(), "my-env_1.0");
        for wrong in ["", "..", "a/b", "-a", "é", &"a".repeat(65)] {
            assert!(EnvironmentSpec::normal_name(wrong).is_err(), "{wrong}");
        }
    }
}
