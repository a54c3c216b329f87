//! A program that is one file or a folder of them, as a request has it.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Language};

use super::folder::Folder;

/// In base64 this still fits in a request.
const MAX_BYTES: u64 = 20 << 20;

/// The language that most of its sources are in.
pub fn language_of<'a>(program: &Folder, catalogue: &'a Catalogue) -> Result<&'a Arc<Language>> {
    let languages = Vec::from_iter(program.files().filter_map(|file| catalogue.of_file(file)));
    let sources = |language: &&Arc<Language>| program.files().filter(|file| language.is_source(file)).count();
    languages.into_iter().rev().max_by_key(sources).context("no file's extension tells its language")
}

/// `language`, `files`, and `code` if one source is the whole program.
pub fn submission(program: &Folder, language: &Language) -> Result<Value> {
    let sources = Vec::from_iter(program.files().filter(|file| language.is_source(file)));
    let sources = if sources.is_empty() { program.files().collect() } else { sources };
    // A source in a legacy encoding is sent as it is, for its compiler to read.
    let code = if let [only] = sources[..] { program.text(only).ok().map(|code| (only, code)) } else { None };
    let files = files(program, |file| code.as_ref().is_none_or(|(name, _)| *name != file))?;
    Ok(json!({ "language": language.name, "code": code.map(|(_, code)| code), "files": files }))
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
