use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tollbox_engine::LanguageInfo;

static EDITIONS: LazyLock<BTreeMap<Edition, Vec<Language>>> =
    LazyLock::new(|| crate::compat::shared::table(include_str!("languages.toml")));

/// Judge0 has two editions, which give the same ids different meanings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edition {
    Ce,
    Extra,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    pub ids: Vec<u32>,
    /// Our name for it.
    pub language: String,
    /// Judge0's name for the source file. With none, the program is all in `additional_files`.
    pub file: Option<String>,
    /// Shown in place of our language's title.
    title: Option<String>,
    /// A program in our language that runs the source file.
    pub script: Option<String>,
    /// Make our compiler take the standard that Judge0's does. The caller's own options come after them.
    #[serde(default)]
    pub options: Vec<String>,
    /// Judge0's compiler finds the other source files by itself. Ours must be given them.
    #[serde(default)]
    pub finds_sources: bool,
}

impl Edition {
    pub fn version(self) -> &'static str {
        match self {
            Self::Ce => "1.13.1",
            Self::Extra => "1.13.1-extra",
        }
    }

    pub fn languages(self) -> &'static [Language] {
        &EDITIONS[&self]
    }

    pub fn language(self, id: u32) -> Option<&'static Language> {
        self.languages().iter().find(|language| language.ids.contains(&id))
    }
}

impl Language {
    pub fn name(&self, info: &LanguageInfo) -> String {
        self.title.clone().unwrap_or_else(|| format!("{} ({})", info.title, info.versions[0]))
    }
}

#[test]
fn every_id_means_one_language() {
    for edition in [Edition::Ce, Edition::Extra] {
        crate::compat::shared::assert_in_catalogue(edition.languages().iter().map(|language| &language.language));
        let ids: Vec<_> = edition.languages().iter().flat_map(|language| &language.ids).collect();
        assert_eq!(std::collections::BTreeSet::from_iter(&ids).len(), ids.len());
    }
}
