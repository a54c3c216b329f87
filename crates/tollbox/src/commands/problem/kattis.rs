//! Kattis's problem package format, which the ICPC and DOMjudge use too, in its legacy and its 2023 and 2025 versions.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tollbox_languages::{Catalogue, Language};

use super::folder::Folder;
use super::package::{Package, time_limits};
use super::settings::{inherited, words, yaml};
use super::{plain, program, scoring};
use crate::commands::text;

pub fn read(folder: Folder, catalogue: &Catalogue) -> Result<Package> {
    let problem = yaml(&folder, "problem.yaml")?;
    let kinds = [words(&problem["type"]), words(&problem["validation"])].concat();
    let is = |kind: &str| kinds.iter().any(|it| it.eq_ignore_ascii_case(kind));
    let unsupported = [
        (is("multi-pass"), "multi-pass problems"),
        (is("submit-answer"), "submit-answer problems"),
        (folder.inner("include").files().next().is_some(), "packages with included code"),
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
        None => json!({ "validatorFlags": flags }),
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

fn validator(folder: &Folder, catalogue: &Catalogue) -> Result<Option<Value>> {
    let (old, new) = (folder.inner("output_validators"), folder.inner("output_validator"));
    let program = match &old.entries()[..] {
        [] if new.files().next().is_none() => return Ok(None),
        [] => new,
        [only] => old.entry(only),
        _ => bail!("several are not supported"),
    };
    let program = program.unwrapped(|_| false);
    let language = language_of(&program, catalogue)?;
    let main = program::entry(&program, language)?;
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
