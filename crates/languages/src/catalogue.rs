//! Every language that tollbox knows, installed or not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bytes::Bytes;
use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use crate::{Language, Store, StoreError};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../catalogue");

#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    #[error("cannot read the directory of languages: {0}")]
    Unreadable(#[from] io::Error),
    #[error("the language file {file} is wrong: {cause}")]
    Invalid { file: String, cause: DefinitionError },
    #[error("unknown language `{name}`; the nearest known are {nearest}")]
    Unknown { name: String, nearest: String },
}

#[derive(Debug, thiserror::Error)]
pub enum DefinitionError {
    #[error(transparent)]
    Toml(Box<toml::de::Error>),
    #[error("`main` names no file")]
    NoMainFile,
    #[error("`uses` names {0}, which the catalogue does not have")]
    NoSuchFile(String),
}

pub struct Catalogue {
    directory: PathBuf,
    languages: Vec<Arc<Language>>,
    /// By their paths in the catalogue.
    files: BTreeMap<String, Bytes>,
}

impl Catalogue {
    /// The built-in languages, added to or replaced by the files in `directory`, if it exists.
    pub fn load(directory: &Path) -> Result<Self, CatalogueError> {
        let mut files = BTreeMap::new();
        add_built_in(&BUILT_IN, &mut files);
        if directory.exists() {
            for entry in WalkDir::new(directory).follow_links(true) {
                let path = entry.map_err(io::Error::from)?.into_path();
                if let Some(name) = path.strip_prefix(directory).ok().filter(|_| path.is_file()) {
                    files.insert(name.to_string_lossy().into_owned(), fs::read(&path)?.into());
                }
            }
        }
        let definitions = files.keys().filter(|file| !file.contains('/') && !file.starts_with('.'));
        let languages = definitions.filter_map(|file| {
            let language = parse(file.strip_suffix(".toml")?, &files[file], &files);
            Some(language.map(Arc::new).map_err(|cause| CatalogueError::Invalid { file: file.clone(), cause }))
        });
        let languages = languages.collect::<Result<_, _>>()?;
        Ok(Self { directory: directory.into(), languages, files })
    }

    /// The catalogue's default versions move on. One that is installed stays the default, since callers may ask for it.
    pub fn keeping_defaults_of(mut self, store: &Store) -> Result<Self, StoreError> {
        let inventory = store.read()?;
        for language in self.languages.iter_mut().filter_map(Arc::get_mut) {
            let prefix = inventory.find(&language.name, "").and_then(|it| it.prefix.as_ref());
            if let Some((install, prefix)) = language.install.as_mut().zip(prefix) {
                install.keep_default(&prefix.conda);
            }
        }
        Ok(self)
    }

    pub fn reload(&self) -> Result<Self, CatalogueError> {
        Self::load(&self.directory)
    }

    pub fn languages(&self) -> &[Arc<Language>] {
        &self.languages
    }

    /// The name and text of each file in a directory, such as `benchmarks`.
    pub fn files_in(&self, directory: &str) -> BTreeMap<String, String> {
        let name = |path: &str| Some(path.strip_prefix(directory)?.strip_prefix('/')?.to_owned());
        let text = |content: &Bytes| String::from_utf8_lossy(content).into_owned();
        self.files.iter().filter_map(|(path, content)| Some((name(path)?, text(content)))).collect()
    }

    /// Finds a language by its name, title or alias, however it is cased or spaced.
    pub fn find(&self, name: &str) -> Option<&Arc<Language>> {
        let named = self.languages.iter().find(|language| same_name(&language.name, name));
        named.or_else(|| self.languages.iter().find(|language| names(language).any(|known| same_name(known, name))))
    }

    /// As [`Self::find`], with an error for an operator to read.
    pub fn known(&self, name: &str) -> Result<&Arc<Language>, CatalogueError> {
        let unknown = || CatalogueError::Unknown { name: name.into(), nearest: self.nearest(name).join(", ") };
        self.find(name).ok_or_else(unknown)
    }

    /// The language of a source file. If several share the extension, the one that has it as an alias wins.
    pub fn of_file(&self, path: &str) -> Option<&Arc<Language>> {
        let by_alias = path.rsplit_once('.').and_then(|(_, extension)| self.find(extension));
        by_alias.into_iter().chain(&self.languages).find(|language| language.is_source(path))
    }

    pub fn nearest(&self, name: &str) -> Vec<&str> {
        let name: String = normalised(name).take(40).collect();
        let similarity = |language: &Language| {
            names(language)
                .map(|known| strsim::jaro_winkler(&String::from_iter(normalised(known)), &name))
                .fold(0.0, f64::max)
        };
        let mut ranked: Vec<_> =
            self.languages.iter().map(|language| (similarity(language), &*language.name)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().take(3).map(|(_, name)| name).collect()
    }
}

fn add_built_in(directory: &Dir<'static>, files: &mut BTreeMap<String, Bytes>) {
    files.extend(directory.files().map(|file| (file.path().to_string_lossy().into_owned(), file.contents().into())));
    directory.dirs().for_each(|directory| add_built_in(directory, files));
}

fn parse(name: &str, text: &[u8], files: &BTreeMap<String, Bytes>) -> Result<Language, DefinitionError> {
    let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
    let mut language: Language = toml::from_str(&text).map_err(|error| DefinitionError::Toml(error.into()))?;
    if language.main.is_empty() {
        return Err(DefinitionError::NoMainFile);
    }
    let is_used = |directory: &str| directory == name || language.uses.iter().any(|used| used == directory);
    let support =
        files.iter().filter(|(path, _)| path.split_once('/').is_some_and(|(directory, _)| is_used(directory)));
    language.support = support.map(|(path, content)| (path.clone(), content.clone())).collect();
    language.name = name.to_lowercase();
    language.text = text;
    Ok(language)
}

fn names(language: &Language) -> impl Iterator<Item = &String> {
    [&language.name, &language.title].into_iter().chain(&language.aliases)
}

fn same_name(a: &str, b: &str) -> bool {
    normalised(a).eq(normalised(b))
}

fn normalised(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|&c| !c.is_whitespace() && !"-_.\u{feff}".contains(c)).map(|c| c.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in() -> Catalogue {
        Catalogue::load(Path::new("/nonexistent")).unwrap()
    }

    #[test]
    fn names_forgive_case_spacing_and_aliases() {
        let catalogue = built_in();
        for (typed, name) in
            [(" Python3 ", "python"), ("PY", "python"), ("Node.js", "javascript"), ("C++", "cpp"), ("c", "c")]
        {
            assert_eq!(catalogue.find(typed).unwrap().name, name);
        }
        assert!(catalogue.find("pyton").is_none());
        assert_eq!(catalogue.nearest("pyton")[0], "python");
    }

    #[test]
    fn no_name_belongs_to_two_languages() {
        let catalogue = built_in();
        for language in catalogue.languages() {
            for name in names(language) {
                assert_eq!(catalogue.find(name).unwrap().name, language.name, "{name}");
            }
        }
    }

    #[test]
    fn a_dropped_file_adds_a_language_and_a_wrong_one_is_named() {
        let directory = tempfile::tempdir().unwrap();
        let text = "\u{feff}title = 'Cat'\r\nextensions = ['cat']\r\nmain = ['main.cat']\r\nexample = '1764'\r\n\
                    program = 'cat'\r\nversion = ['cat', '--version']\r\nrun.command = ['cat', '{entry}']\r\n";
        fs::write(directory.path().join("Cat.toml"), text).unwrap();
        assert_eq!(Catalogue::load(directory.path()).unwrap().of_file("a.CAT").unwrap().name, "cat");

        fs::write(directory.path().join("dog.toml"), "titel = 'Dog'").unwrap();
        let error = Catalogue::load(directory.path()).err().unwrap().to_string();
        assert!(error.contains("dog.toml") && error.contains("titel"), "{error}");
    }
}
