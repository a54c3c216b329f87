//! A program that is one file or a folder of them, as a request has it.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Language};

use super::folder::Folder;

/// In base64 this still fits in a request.
const MAX_BYTES: u64 = 20 << 20;

/// Whether a source, by its name and its code, may be the one to start from.
type Sign<'a> = &'a dyn Fn(&str, &str) -> bool;

/// The language that most of its sources are in.
pub fn language_of<'a>(program: &Folder, catalogue: &'a Catalogue) -> Result<&'a Arc<Language>> {
    let mut languages = BTreeMap::new();
    for language in program.files().filter_map(|file| catalogue.of_file(file)) {
        languages.entry(&*language.name).or_insert((language, 0)).1 += 1;
    }
    let most = languages.values().map(|(_, count)| *count).max();
    languages.retain(|_, (_, count)| Some(*count) == most);
    match Vec::from_iter(languages.values())[..] {
        [] if program.files().next().is_none() => bail!("it is empty"),
        [] => bail!("no file's extension tells its language"),
        [(only, _)] => Ok(only),
        _ => bail!("it may be {}; choose with --language", Vec::from_iter(languages.into_keys()).join(" or ")),
    }
}

/// The source to start from. A guess among several would be a wrong grade, so it is an error.
pub fn entry<'a>(program: &'a Folder, language: &Language) -> Result<&'a str> {
    static TEST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|/)tests?[_/.]|_test\.|Tests?\.").expect("it is valid"));
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^.*\b(import|require\w*|include|use|mod|source)\b.*").expect("it is valid"));
    let read = |file| Ok((file, String::from_utf8_lossy(&fs::read(program.path(file)?)?).into_owned()));
    let sources = program.files().filter(|file| language.is_source(file)).map(read).collect::<Result<Vec<_>>>()?;
    let imports = sources.iter().filter(|(file, _)| !TEST.is_match(file)).flat_map(|(_, code)| IMPORT.find_iter(code));
    let imported = HashSet::<_>::from_iter(
        imports.flat_map(|line| line.as_str().split(|it: char| !it.is_alphanumeric() && it != '_')),
    );
    let mut candidates = Vec::from_iter(&sources);
    let signs: [Sign; _] = [
        &|_, code| !code.trim().is_empty(),
        &|file, _| !TEST.is_match(file),
        &|file, _| {
            language.main.iter().any(|main| Path::new(file).file_name().is_some_and(|it| it.eq_ignore_ascii_case(main)))
        },
        &|file, _| !imported.contains(&*Path::new(file).file_stem().unwrap_or_default().to_string_lossy()),
        &|_, code| language.main_pattern.as_ref().is_some_and(|pattern| pattern.is_match(code)),
    ];
    for sign in signs {
        if candidates.iter().any(|(file, code)| sign(file, code)) {
            candidates.retain(|(file, code)| sign(file, code));
        }
    }
    match Vec::from_iter(candidates.into_iter().map(|(file, _)| *file))[..] {
        [] => {
            program.files().next().filter(|_| program.files().nth(1).is_none()).context("no file is in that language")
        }
        [only] => Ok(only),
        ref several => bail!("it may start at {}; choose with --entrypoint", several.join(" or ")),
    }
}

/// `language` and `files`, with `code` if `entry` is the only source and else `entrypoint`.
pub fn submission(program: &Folder, language: &Language, entry: &str) -> Result<Value> {
    let is_alone = program.files().all(|file| file == entry || !language.is_source(file));
    // A source in a legacy encoding is sent as it is, for its compiler to read.
    let code = program.text(entry).ok().filter(|_| is_alone);
    let files = files(program, |file| code.is_none() || file != entry)?;
    Ok(json!({ "language": language.name, "entrypoint": entry, "code": code, "files": files }))
}

pub fn files(folder: &Folder, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Value>> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for name in folder.files().filter(|name| is_wanted(name)) {
        let path = folder.path(name)?;
        bytes += fs::metadata(&path)?.len();
        ensure!(bytes <= MAX_BYTES, "the files beside {name} take more than {} MiB", MAX_BYTES >> 20);
        files.push(json!({ "name": name, "content": BASE64_STANDARD.encode(fs::read(path)?), "encoding": "base64" }));
    }
    Ok(files)
}
