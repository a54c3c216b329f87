//! `tollbox.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::{Command, Parser};

/// Parses the command line, with the settings file's values as defaults.
pub fn parse<T: Parser>() -> Result<T> {
    let given =
        T::command().ignore_errors(true).try_get_matches().ok().and_then(|mut found| found.remove_one("config"));
    let usual =
        ["tollbox.toml".into()].into_iter().chain(dirs::config_dir().map(|folder| folder.join("tollbox/tollbox.toml")));
    let path: Option<PathBuf> = given
        .or(env::var_os("TOLLBOX_CONFIG").map(Into::into))
        .or_else(|| usual.into_iter().find(|path| path.exists()));
    let mut command = T::command();
    if let Some(path) = path {
        let apply = || with_defaults(T::command(), &fs::read_to_string(&path)?);
        command = apply().with_context(|| format!("cannot use the settings in {}", path.display()))?;
    }
    Ok(T::from_arg_matches(&command.get_matches())?)
}

fn with_defaults(command: Command, text: &str) -> Result<Command> {
    let mut values = BTreeMap::new();
    for (key, value) in text.parse::<toml::Table>()? {
        let words = value.as_array().cloned().unwrap_or(vec![value]).into_iter().map(|value| match value {
            toml::Value::String(text) => Ok(text),
            toml::Value::Table(_) | toml::Value::Array(_) => {
                bail!("`{key}` takes a plain value; the file has no sections")
            }
            other => Ok(other.to_string()),
        });
        values.insert(key.to_lowercase().replace('_', "-"), words.collect::<Result<Vec<_>>>()?);
    }
    let mut known = BTreeSet::new();
    let command = set_defaults(command, &values, &mut known);
    for key in values.keys() {
        ensure!(known.contains(key), "`{key}` is not a setting; the settings are {}", Vec::from_iter(known).join(", "));
    }
    Ok(command)
}

fn set_defaults(command: Command, values: &BTreeMap<String, Vec<String>>, known: &mut BTreeSet<String>) -> Command {
    let command = command.mut_args(|flag| {
        let Some(name) = flag.get_env().and(flag.get_long()).map(String::from) else { return flag };
        let value = values.get(&name).cloned();
        known.insert(name);
        // A value from the file may be a secret, which `--help` should not show.
        let takes_value = flag.get_action().takes_values();
        value.into_iter().fold(flag, |flag, value| flag.default_values(value).hide_default_value(takes_value))
    });
    command.mut_subcommands(|subcommand| set_defaults(subcommand, values, known))
}
