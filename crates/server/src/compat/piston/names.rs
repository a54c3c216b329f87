use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tollbox_engine::{Engine, Error, LanguageInfo};

static NAMES: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| crate::compat::table(include_str!("names.toml")));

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
    let offer = engine.language(listed.map_or(name, |(_, entry)| &entry.language))?;
    let name = listed.or_else(|| entries_of(&offer).next()).map_or(&offer.name, |(name, _)| name).clone();
    Ok((name, offer))
}

pub fn runtimes(engine: &Engine) -> Vec<Runtime> {
    let mut runtimes = Vec::new();
    for offer in engine.languages() {
        let mut names: Vec<_> = entries_of(&offer).map(|(name, entry)| (name.clone(), entry.aliases.clone())).collect();
        if names.is_empty() {
            names.push((offer.name.clone(), Vec::new()));
        }
        let (first, aliases) = &mut names[0];
        let ours = [&offer.name].into_iter().chain(&offer.aliases);
        aliases.extend(ours.filter(|alias| *alias != first && entry(alias).is_none()).cloned());
        for (language, aliases) in names {
            let runtime = |version: &String| Runtime {
                language: language.clone(),
                version: version.clone(),
                aliases: aliases.clone(),
            };
            runtimes.extend(offer.versions.iter().map(runtime));
        }
    }
    runtimes
}

fn entry(name: &str) -> Option<(&'static String, &'static Entry)> {
    let is_name = |known: &String| known.eq_ignore_ascii_case(name.trim());
    NAMES.iter().find(|(known, entry)| is_name(known) || entry.aliases.iter().any(is_name))
}

fn entries_of(offer: &LanguageInfo) -> impl Iterator<Item = (&'static String, &'static Entry)> {
    NAMES.iter().filter(|(_, entry)| entry.language == offer.name)
}

#[test]
fn every_name_means_a_language() {
    crate::compat::assert_in_catalogue(NAMES.values().map(|entry| &entry.language));
}
