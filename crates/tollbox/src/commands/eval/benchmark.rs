//! A benchmark's description, from the catalogue: what its rows mean, and which job judges a sample.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, context};
use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tollbox_languages::Catalogue;

const MAX_UNPICKLED_BYTES: u64 = 1 << 30;

/// All but `aliases`, `languages` and `job` are Jinja expressions of `problem`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    #[serde(default)]
    aliases: Vec<String>,
    pub id: String,
    language: String,
    /// The benchmark's own names for languages, where the catalogue has others.
    #[serde(default)]
    languages: BTreeMap<String, String>,
    /// What a completion continues.
    pub prompt: Option<String>,
    /// The name of the function that is asked for.
    pub entry_point: Option<String>,
    /// A completion ends before the first of these texts.
    pub stop: Option<String>,
    /// The text that follows the code in one source.
    pub suffix: Option<String>,
    /// The whole code of the benchmark's own solution.
    pub reference: Option<String>,
    /// A template of a line of `batch`. It also sees `code`, `language`, `raw` and `files`.
    job: String,
}

pub struct Benchmark {
    pub name: String,
    pub description: Description,
    jinja: Environment<'static>,
}

/// One row of a benchmark.
pub struct Problem {
    fields: Value,
    /// Each field as JSON text, which keeps its numbers exact.
    raw: Value,
}

impl Benchmark {
    pub fn named(catalogue: &Catalogue, wanted: &str) -> Result<Self> {
        let letters = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
        let (files, mut known) = (catalogue.files_in("benchmarks"), Vec::new());
        for (name, text) in files.iter().filter_map(|(file, text)| Some((file.strip_suffix(".toml")?, text))) {
            let description: Description =
                toml::from_str(text).with_context(|| format!("the benchmark {name} is described wrongly"))?;
            if description.aliases.iter().map(String::as_str).chain([name]).any(|it| letters(it) == letters(wanted)) {
                return Ok(Self { name: name.into(), description, jinja: jinja(files.clone()) });
            }
            known.push(name);
        }
        bail!("there is no benchmark `{wanted}`; there are {}", known.join(", "))
    }

    pub fn evaluate(&self, expression: &str, problem: &Problem) -> Result<Value> {
        let value = self.jinja.compile_expression(expression)?.eval(context! { problem => problem.fields });
        value.ok().filter(|value| !value.is_undefined() && !value.is_none()).with_context(|| self.lacks(expression))
    }

    /// Empty if the description has no such expression.
    pub fn text(&self, expression: Option<&String>, problem: &Problem) -> Result<String> {
        expression.map_or(Ok(String::new()), |expression| Ok(self.evaluate(expression, problem)?.to_string()))
    }

    pub fn language(&self, problem: &Problem) -> Result<String> {
        self.text(Some(&self.description.language), problem).map(|name| self.own_language(&name))
    }

    pub fn own_language(&self, name: &str) -> String {
        self.description.languages.get(name).cloned().unwrap_or(name.to_lowercase())
    }

    pub fn job(&self, problem: &Problem, language: &str, code: &str) -> Result<serde_json::Value> {
        let values = context! { problem => problem.fields, raw => problem.raw, language, code };
        let text = self
            .jinja
            .render_str(&self.description.job, values)
            .map_err(|error| anyhow!(self.lacks(&error.to_string())))?;
        serde_json::from_str(&text).with_context(|| self.lacks("cases that are JSON"))
    }

    fn lacks(&self, what: &str) -> String {
        format!("the problem is not one of {}, which needs: {}", self.name, what.trim())
    }
}

impl Problem {
    pub fn parse(text: &str) -> Result<Self> {
        let raw: BTreeMap<String, &RawValue> = serde_json::from_str(text).context("it is not a JSON object")?;
        let fields = raw.iter().map(|(name, text)| (name.clone(), from_json(text.get()).unwrap_or_default()));
        Ok(Self { fields: fields.collect(), raw: raw.iter().map(|(name, text)| (name.clone(), text.get())).collect() })
    }
}

/// Whatever a template prints is written as JSON, unless it is marked `safe`.
fn jinja(files: BTreeMap<String, String>) -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_auto_escape_callback(|name| if name == "<expression>" { AutoEscape::None } else { AutoEscape::Json });
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.add_global("files", Value::from_iter(files));
    jinja.add_filter("from_json", from_json);
    jinja.add_filter("unpickle", unpickle);
    jinja.add_filter("first_match", |text: &str, pattern: &str| {
        let found = Regex::new(pattern).map_err(invalid)?.captures(text);
        Ok::<_, Error>(found.and_then(|groups| groups.get(1)).map_or("", |group| group.as_str()).to_owned())
    });
    jinja
}

fn from_json(text: &str) -> Result<Value, Error> {
    fn convert(json: serde_json::Value) -> Value {
        match json {
            serde_json::Value::Number(number) => number.as_i64().map_or(Value::from(number.as_f64()), Value::from),
            serde_json::Value::Array(items) => items.into_iter().map(convert).collect(),
            serde_json::Value::Object(fields) => {
                fields.into_iter().map(|(name, value)| (name, convert(value))).collect()
            }
            other => Value::from_serialize(other),
        }
    }
    serde_json::from_str(text).map(convert).map_err(invalid)
}

/// Reads base64 of zlib of the pickle of one string. Nothing else that a pickle can hold is read, let alone run.
fn unpickle(text: &str) -> Result<String, Error> {
    let mut pickle = Vec::new();
    let compressed = BASE64_STANDARD.decode(text.trim()).map_err(invalid)?;
    ZlibDecoder::new(&compressed[..]).take(MAX_UNPICKLED_BYTES).read_to_end(&mut pickle).map_err(invalid)?;
    let mut rest = &pickle[..];
    let (width, rest) = loop {
        rest = match rest {
            // The protocol's version, and a frame's length.
            [0x80, _, rest @ ..] | [0x95, _, _, _, _, _, _, _, _, rest @ ..] => rest,
            [0x8c, rest @ ..] => break (1, rest),
            [b'X', rest @ ..] => break (4, rest),
            _ => return Err(invalid("a pickle of one string")),
        }
    };
    let string = rest
        .split_at_checked(width)
        .and_then(|(length, rest)| rest.get(..length.iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))));
    string.map(|bytes| String::from_utf8_lossy(bytes).into()).ok_or_else(|| invalid("a whole pickle"))
}

fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}
