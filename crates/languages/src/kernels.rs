//! The programs that run a session's cells.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tollbox_sandbox::Entry;

use crate::toolchain::SUPPORT_DIR;
use crate::{Catalogue, CatalogueError, DefinitionError, Step};

const DIRECTORY: &str = "session";
const FILE: &str = "kernels.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernels {
    /// A folder on `PATH`, ahead of the toolchains.
    pub programs: String,
    /// Files of other folders, which join those of this one.
    #[serde(default)]
    uses: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Links to leave out of the root, each with the variable that its target is added to.
    #[serde(default)]
    pub unlinked: BTreeMap<PathBuf, String>,
    #[serde(rename = "kernel")]
    pub list: Vec<Kernel>,
    /// Their support files, as a session sees them.
    #[serde(skip)]
    pub entries: Vec<(PathBuf, Entry)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernel {
    /// The language of its cells.
    pub name: String,
    /// The language whose toolchain runs it.
    pub toolchain: String,
    pub run: Step,
    /// It reads variables with these prefixes as it starts, so a session that sets one cannot use a template's fork.
    #[serde(default)]
    pub startup_variables: Vec<String>,
}

impl Kernels {
    pub fn of(catalogue: &Catalogue) -> Result<Self, CatalogueError> {
        let mut files = catalogue.files_in(DIRECTORY);
        let invalid = |cause| CatalogueError::Invalid { file: format!("{DIRECTORY}/{FILE}"), cause };
        let kernels: Self = toml::from_str(&files.remove(FILE).unwrap_or_default())
            .map_err(|error| invalid(DefinitionError::Toml(error.into())))?;
        for path in &kernels.uses {
            let found =
                path.rsplit_once('/').and_then(|(directory, name)| catalogue.files_in(directory).remove_entry(name));
            let (name, text) = found.ok_or_else(|| invalid(DefinitionError::NoSuchFile(path.clone())))?;
            files.insert(name, text);
        }
        let entry = |(name, text): (String, String)| {
            (Path::new(SUPPORT_DIR).join(DIRECTORY).join(name), Entry::File(text.into()))
        };
        Ok(Self { entries: files.into_iter().map(entry).collect(), ..kernels })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_missing_file_that_the_kernels_use_is_named() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(DIRECTORY)).unwrap();
        let text = "programs = ''\nuses = ['python/imports.py', 'python/none.py']\nenv = {}\nkernel = []";
        fs::write(folder.path().join(DIRECTORY).join(FILE), text).unwrap();
        let error = Kernels::of(&Catalogue::load(folder.path()).unwrap()).err().unwrap().to_string();
        assert!(error.contains("kernels.toml") && error.contains("python/none.py"), "{error}");
    }
}
