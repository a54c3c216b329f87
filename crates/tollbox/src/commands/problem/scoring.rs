//! A scoring package's tree of groups, as one level of groups whose scores add up.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::folder::Folder;
use super::package::Case;
use super::settings::{SETTINGS, inherited, words, yaml};

const SECRET: &str = "data/secret";
/// The later versions' default for all the secret cases together.
const USUAL_SCORE: f64 = 100.0;

/// Puts each secret case in its group. Samples score nothing.
pub fn groups(folder: &Folder, cases: &mut [Case]) -> Result<Value> {
    let is_legacy = folder.files().any(|file| file.ends_with(SETTINGS[1]))
        || yaml(folder, "problem.yaml")?["problem_format_version"].as_str().is_none_or(|it| it.starts_with("legacy"));
    let mut sizes = BTreeMap::<String, usize>::new();
    for case in cases.iter_mut().filter(|case| case.name.starts_with(SECRET)) {
        let mut parents = case.name.rmatch_indices('/').map(|(end, _)| &case.name[..end]);
        let is_group = |path: &&str| is_legacy || *path == SECRET || folder.has(&format!("{path}/{}", SETTINGS[0]));
        let path = parents.find(is_group).unwrap_or(SECRET);
        *sizes.entry(path.into()).or_default() += 1;
        case.group = Some(name_of(path));
    }
    let group = |(path, size): (&String, &usize)| {
        let (score, aggregate) = if is_legacy { legacy(folder, path, *size) } else { later(folder, path) }
            .with_context(|| format!("cannot score {path}"))?;
        Ok((name_of(path), json!({ "score": score, "aggregate": aggregate })))
    };
    sizes.iter().map(group).collect()
}

fn name_of(path: &str) -> String {
    path.strip_prefix("data/secret/").unwrap_or("secret").into()
}

fn legacy(folder: &Folder, path: &str, size: usize) -> Result<(f64, &'static str)> {
    let setting = |group: &str, name| inherited(folder, &format!("{group}/"), name);
    let mode = |group| {
        ensure!(setting(group, "grading")? != "custom", "custom graders are not supported");
        // A draft of the 2023 version has `scoring` in place of these.
        let flags =
            [words(&setting(group, "grader_flags")?), words(&setting(group, "scoring")?["aggregation"])].concat();
        Ok(flags.into_iter().rfind(|flag| ["sum", "avg", "min", "max"].contains(&&**flag)).unwrap_or("sum".into()))
    };
    for (end, _) in path.match_indices('/').skip(1) {
        ensure!(mode(&path[..end])? == "sum", "a group of groups must be their sum");
    }
    let stated = setting(path, "accept_score")?;
    let each = stated.as_f64().or_else(|| stated.as_str()?.parse().ok());
    let each = each.or(setting(path, "scoring")?["score"].as_f64()).unwrap_or(1.0);
    Ok(match &*mode(path)? {
        "min" => (each, "all"),
        "avg" => (each, "sum"),
        "sum" => (each * size as f64, "sum"),
        other => bail!("`{other}` is not supported"),
    })
}

fn later(folder: &Folder, path: &str) -> Result<(f64, &'static str)> {
    let settings_of = |path| yaml(folder, &format!("{path}/{}", SETTINGS[0]));
    let (own, top) = (settings_of(path)?, settings_of(SECRET)?);
    ensure!(path == SECRET || top["score_aggregation"].as_str().is_none_or(|it| it == "sum"), "groups must add up");
    ensure!(words(&own["require_pass"]).is_empty(), "`require_pass` is not supported");
    let usual = (path == SECRET && own["max_score"].is_null()).then_some(USUAL_SCORE);
    let score = own["max_score"].as_f64().or(usual).context("it needs a number as `max_score`")?;
    let is_sum = own["score_aggregation"].as_str().map_or(path == SECRET, |mode| mode == "sum");
    Ok((score, if is_sum { "sum" } else { "all" }))
}
