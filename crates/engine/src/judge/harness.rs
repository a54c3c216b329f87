//! What the engine and the harness in a sandbox say to each other. `docs/languages.md` gives the formats.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tollbox_languages::{Language, Outline, OutlineError};
use tollbox_sandbox::{File, Wanted};

use crate::error::{Error, Result, internal};
use crate::run::{Folder, Program, Run};
use crate::{Outcome, TestResult};

const ORDER: &str = "/tmp/.tollbox/order.json";
const RECORD: &str = "/tmp/.tollbox/record.jsonl";
/// Parsed, a record takes many times its size, and the submitted code can write it.
const LARGEST_RECORD: usize = 32 << 20;

/// One line of a record. The submitted code shares a process with the harness, so none of it is trusted.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Test(TestResult),
    /// Something failed outside any named test.
    Failure(String),
    /// The tests reached their end.
    End(bool),
    Returned(Value),
    Threw {
        types: Vec<String>,
        message: String,
    },
    /// The function could not be called, or its result cannot be written as JSON.
    Unfit(String),
    /// The code has a syntax error, in a language with no build to find it.
    Broken(String),
}

/// Runs `program` under its harness, which finds `order` in a file.
pub async fn run(program: &Program, mut run: Run, order: &impl Serialize) -> Result<(Outcome, Vec<Event>)> {
    run.files.push(File::new(ORDER, serde_json::to_vec(order).map_err(internal)?));
    run.collect = Wanted { patterns: vec![RECORD.into()], bytes: (LARGEST_RECORD + RECORD.len()) as u64 };
    let (outcome, collected) = program.run(run).await?;
    if collected.is_partial {
        return Ok((outcome, vec![Event::Unfit("The result is larger than 32 MiB as JSON.".into())]));
    }
    Ok((outcome, collected.files.first().map(|record| read(&record.content)).unwrap_or_default()))
}

pub(super) fn read(record: &[u8]) -> Vec<Event> {
    let unreadable =
        |error| Event::Unfit(format!("The result cannot be read ({error}); JSON may nest 128 deep at most."));
    let mut events = Vec::new();
    for event in serde_json::Deserializer::from_str(&String::from_utf8_lossy(record)).into_iter() {
        events.push(event.unwrap_or_else(unreadable));
    }
    events
}

pub fn outline(language: &Language, field: &str, source: &str) -> Result<Outline> {
    language.outline(source.trim_start_matches('\u{feff}')).map_err(|error| match error {
        OutlineError::TooLarge => Error::TooLarge(format!("`{field}`: {error}")),
        OutlineError::Definition(_) => internal(error),
    })
}

/// A source file as glue sees it.
pub fn described(outline: &Outline, text: &str) -> minijinja::Value {
    minijinja::context! { text => text.trim_start_matches('\u{feff}'), ..minijinja::Value::from_serialize(outline) }
}

/// Saves `sources` and the language's glue. Templates see what the parser found, and never a case's values.
pub fn lay_out(
    language: &Language,
    files: Vec<File>,
    sources: &[(&String, &str)],
    glue: &BTreeMap<String, String>,
    context: impl FnOnce() -> Result<minijinja::Value>,
) -> Result<Folder> {
    let mut folder = Folder::new(language, files)?;
    sources
        .iter()
        .filter(|(name, _)| !glue.contains_key(*name))
        .try_for_each(|(name, text)| folder.add_source(name, text))?;
    if glue.is_empty() {
        return Ok(folder);
    }
    let context = context()?;
    let jinja = minijinja::Environment::new();
    for (name, template) in glue {
        let template = language.support.get(template).ok_or_else(|| internal(format_args!("{template} is missing")))?;
        let template = std::str::from_utf8(template).map_err(internal)?;
        folder.add_source(name, &jinja.render_str(template, &context).map_err(internal)?)?;
    }
    Ok(folder)
}
