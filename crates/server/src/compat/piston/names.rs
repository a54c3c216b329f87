use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tollbox_engine::{Engine, Error, LanguageInfo};

static NAMES: LazyLock<BTreeMap<String, Entry>> =
    LazyLock::new(|| crate::compat::shared::table(include_str!("names.toml")));

#[derive(Deserialize)]
struct Entry {
    language: String,
    #[serde(default)]
    aliases: Vec<String>,
}

#[derive(Serialize)]
pub struct Runtime {
    pub language: String,
    pub version: String,
    aliases: Vec<String>,
}

/// The language that a caller's name means, and Piston's own name for it.
pub fn find(engine: &Engine, name: &str) -> Result<(String, LanguageInfo), Error> {
    let listed = entry(name);
    let info = engine.language(listed.map_or(name, |(_, entry)| &entry.language))?;
    let name = listed.or_else(|| entries_of(&info).next()).map_or(&info.name, |(name, _)| name).clone();
    Ok((name, info))
}

pub fn runtimes(engine: &Engine) -> Vec<Runtime> {
    let mut runtimes = Vec::new();
    for info in engine.languages() {
        let mut names: Vec<_> = entries_of(&info).map(|(name, entry)| (name.clone(), entry.aliases.clone())).collect();
        if names.is_empty() {
            names.push((info.name.clone(), Vec::new()));
        }
        let (first, aliases) = &mut names[0];
        let ours = [&info.name].into_iter().chain(&info.aliases);
        aliases.extend(ours.filter(|alias| *alias != first && entry(alias).is_none()).cloned());
        for (language, aliases) in names {
            let runtime = |version: &String| Runtime {
                language: language.clone(),
                version: version.clone(),
                aliases: aliases.clone(),
            };
            runtimes.extend(info.versions.iter().map(runtime));
        }
    }
    runtimes
}

fn entry(name: &str) -> Option<(&'static String, &'static Entry)> {
    let is_name = |known: &String| known.eq_ignore_ascii_case(name.trim());
    NAMES.iter().find(|(known, entry)| is_name(known) || entry.aliases.iter().any(is_name))
}

fn entries_of(info: &LanguageInfo) -> impl Iterator<Item = (&'static String, &'static Entry)> {
    NAMES.iter().filter(|(_, entry)| entry.language == info.name)
}

#[test]
fn every_name_means_a_language() {
    crate::compat::shared::assert_in_catalogue(NAMES.values().map(|entry| &entry.language));
}
