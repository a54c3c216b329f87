//! Kattis's problem package format, which the ICPC and DOMjudge use too, in its legacy and its 2023 and 2025 versions.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Language};

use super::folder::Folder;
use super::package::{Package, note, time_limits};
use super::{plain, program, scoring};
use crate::commands::{items, text};

/// The settings of a folder of tests, in the later versions and in the legacy one.
pub const SETTINGS: [&str; 2] = ["test_group.yaml", "testdata.yaml"];

pub fn read(folder: Folder, catalogue: &Catalogue) -> Result<Package> {
    let problem = yaml(&folder, "problem.yaml")?;
    let kinds = [words(&problem["type"]), words(&problem["validation"])].concat();
    let is = |kind: &str| kinds.iter().any(|it| it == kind);
    let unsupported = [
        (is("multi-pass"), "multi-pass problems"),
        (is("submit-answer"), "submit-answer problems"),
        (!folder.inner("include").entries().is_empty(), "packages with included code"),
        (problem["constants"].is_object(), "constants"),
    ];
    if let Some((_, what)) = unsupported.into_iter().find(|(is_used, _)| *is_used) {
        bail!("{what} are not supported");
    }
    let is_test = |file: &str| file.starts_with("data/sample/") || file.starts_with("data/secret/");
    let mut cases = plain::cases(&folder, is_test);
    let flags = validator_flags(&folder, &problem, cases.iter().map(|case| &*case.name))?;
    let is_legacy = matches!(text(&problem["problem_format_version"]), "" | "legacy" | "legacy-icpc");
    let validator = validator(&folder, catalogue).context("cannot use the output validator")?;
    let mut fields = match validator.filter(|_| is("custom") || !is_legacy) {
        Some(mut validator) => {
            (validator["protocol"], validator["args"]) = ("kattis".into(), flags.into());
            json!({ if is("interactive") { "interactor" } else { "checker" }: validator })
        }
        None if is("custom") || is("interactive") => {
            bail!("problem.yaml asks for an output validator, and there is none")
        }
        None => default_validator(&flags)?,
    };
    if is("interactive") {
        // Even a sample's input is the interactor's secret.
        cases.iter_mut().for_each(|case| case.hidden = Some(true));
    }
    if is("scoring") {
        fields["groups"] = scoring::groups(&folder, &mut cases)?;
    }
    let limits = &problem["limits"];
    let seconds = limits["time_limit"].as_f64().or(stated_time(&folder)?);
    let memory = limits["memory"].as_u64().map(|memory| ("memoryMb", memory));
    fields["limits"] = Value::from_iter(seconds.into_iter().flat_map(time_limits).chain(memory));
    let factor = limits["time_multiplier"].as_f64().or(limits["time_multipliers"]["ac_to_time_limit"].as_f64());
    let time_factor = seconds.is_none().then_some(factor.unwrap_or(if is_legacy { 5.0 } else { 2.0 }));
    Ok(Package { folder, fields, cases, time_factor })
}

/// As the format tells it: `.pl` is Prolog and `.py` is Python 3, unless the first line says otherwise.
pub fn language_of<'a>(program: &Folder, catalogue: &'a Catalogue) -> Result<&'a Language> {
    let language = program::language_of(program, catalogue)?;
    let first_line = |file| program.text(file).ok()?.lines().next().filter(|it| it.starts_with("#!")).map(String::from);
    let runs_with = |name| program.files().filter_map(first_line).any(|line| line.contains(name));
    let name = match program.files().any(|file| file.ends_with(".pl")) {
        true if !runs_with("perl") => "prolog",
        _ if runs_with("python2") => "python2",
        _ => return Ok(language),
    };
    catalogue.find(name).map(|it| &**it).with_context(|| format!("{name} is not among the languages"))
}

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

fn validator_flags<'a>(folder: &Folder, problem: &Value, cases: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
    let (mut all, mut last_folder) = (Vec::new(), None);
    for case in cases {
        let own = yaml(folder, &format!("{case}.yaml"))?;
        ensure!(
            own["args"].is_null() && own["output_validator_args"].is_null(),
            "a case's own arguments are not supported"
        );
        let (parent, _) = case.rsplit_once('/').unwrap_or_default();
        if last_folder.replace(parent) == Some(parent) {
            continue;
        }
        ensure!(words(&inherited(folder, case, "args")?).is_empty(), "arguments for the submission are not supported");
        let [old, new] = ["output_validator_flags", "output_validator_args"].map(|name| inherited(folder, case, name));
        all.push([words(&problem["validator_flags"]), words(&old?), words(&new?)].concat());
    }
    all.dedup();
    ensure!(all.len() < 2, "output validator flags that differ between groups are not supported");
    Ok(all.pop().unwrap_or_default())
}

fn default_validator(flags: &[String]) -> Result<Value> {
    let (mut fields, mut flags) = (json!({ "compare": "tokens", "ignoreCase": true, "tolerance": 0 }), flags.iter());
    while let Some(flag) = flags.next() {
        match &**flag {
            "case_sensitive" => fields["ignoreCase"] = false.into(),
            "space_change_sensitive" => fields["compare"] = "exact".into(),
            "float_tolerance" | "float_relative_tolerance" | "float_absolute_tolerance" => {
                let tolerance = flags.next().and_then(|number| number.parse::<f64>().ok());
                fields["tolerance"] = tolerance.with_context(|| format!("{flag} needs a number"))?.into();
                if flag != "float_tolerance" {
                    note(format!("{flag} is taken as both relative and absolute"));
                }
            }
            _ => bail!("`{flag}` is not a flag of the default output validator"),
        }
    }
    Ok(fields)
}

fn validator(folder: &Folder, catalogue: &Catalogue) -> Result<Option<Value>> {
    let (old, new) = (folder.inner("output_validators"), folder.inner("output_validator"));
    let program = match &old.entries()[..] {
        [] if new.entries().is_empty() => return Ok(None),
        [] => new,
        [only] => old.entry(only),
        _ => bail!("several are not supported"),
    };
    let program = program.unwrapped(|_| false);
    let language = language_of(&program, catalogue)?;
    let mut sources = Vec::from_iter(program.files().filter(|file| language.is_source(file)));
    if sources.len() > 1 {
        let holds_main = |code: String| language.main_pattern.as_ref().is_some_and(|pattern| pattern.is_match(&code));
        sources.retain(|file| file.contains("__main__") || program.text(file).is_ok_and(holds_main));
    }
    let [main] = sources[..] else { bail!("it has no one source that holds `main`") };
    let files = program::files(&program, |file| file != main)?;
    Ok(Some(json!({ "language": language.name, "code": program.text(main)?, "files": files })))
}

/// In seconds, from where DOMjudge keeps it.
fn stated_time(folder: &Folder) -> Result<Option<f64>> {
    let read = |file| if folder.has(file) { folder.text(file) } else { Ok(String::new()) };
    let (own, settings) = (read(".timelimit")?, read("domjudge-problem.ini")?);
    let set = settings.lines().find_map(|line| line.trim().strip_prefix("timelimit"));
    let stated = set
        .into_iter()
        .chain([&*own])
        .map(|it| it.trim().trim_matches([' ', '=', '\'', '"']))
        .find(|it| !it.is_empty());
    stated
        .map(|seconds| seconds.parse().with_context(|| format!("the time limit `{seconds}` is not a number")))
        .transpose()
}
