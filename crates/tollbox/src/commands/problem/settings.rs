//! A Kattis package's YAML files.

use anyhow::{Context, Result};
use serde_json::Value;

use super::folder::Folder;
use crate::commands::{items, text};

/// The settings of a folder of tests, in the later versions and in the legacy one.
pub const SETTINGS: [&str; 2] = ["test_group.yaml", "testdata.yaml"];

/// Null if there is no such file.
pub fn yaml(folder: &Folder, file: &str) -> Result<Value> {
    if !folder.has(file) {
        return Ok(Value::Null);
    }
    serde_yaml_ng::from_str(&folder.text(file)?).with_context(|| format!("{file} is not YAML"))
}

/// A setting of the folder that holds `path`, or else of the nearest folder above that has it.
pub fn inherited(folder: &Folder, path: &str, name: &str) -> Result<Value> {
    for (end, _) in path.rmatch_indices('/') {
        for file in SETTINGS {
            if let Some(value) = yaml(folder, &format!("{}/{file}", &path[..end]))?.get_mut(name) {
                return Ok(value.take());
            }
        }
    }
    Ok(Value::Null)
}

/// A list, or one string of words.
pub fn words(value: &Value) -> Vec<String> {
    let listed = items(value).iter().map(|item| item.as_str().map_or_else(|| item.to_string(), String::from));
    text(value).split_whitespace().map(String::from).chain(listed).collect()
}
