//! Makes a job of each sample.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use tollbox_languages::Catalogue;

use super::benchmark::Benchmark;
use super::extract::{Task, extract};
use super::problems::{Entry, Problems};
use super::rows;
use crate::commands::batch::{Job, JobSource, Line, Lines, Record};
use crate::commands::client::JobOptions;

const ID_FIELDS: [&str; 5] = ["task_id", "question_id", "taskId", "name", "id"];
/// The last three hold a list of samples.
const CODE_FIELDS: [&str; 8] =
    ["solution", "completion", "generation", "response", "code", "completions", "code_list", "output_list"];

pub struct Samples<'a> {
    pub catalogue: &'a Catalogue,
    pub benchmark: &'a Benchmark,
    pub problems: &'a Problems,
    /// `None` for the benchmark's own solutions.
    pub path: Option<&'a Path>,
    pub field: Option<&'a str>,
    pub options: &'a JobOptions,
}

struct Sample {
    text: String,
    /// With the one text in place of a list of them.
    fields: Map<String, Value>,
}

impl JobSource for Samples<'_> {
    /// A sample's number is its line's, plus the further samples that earlier lines held.
    fn lines(&self) -> io::Result<Lines<'_>> {
        let Some(path) = self.path else {
            let line = move |(entry, number)| {
                Ok(Line { number, job: Box::new(move || self.job(Record::new(number), Ok(entry), None)) })
            };
            return Ok(Box::new(self.problems.entries.iter().zip(1..).map(line)));
        };
        let unreadable =
            move |error: anyhow::Error| io::Error::other(format!("cannot read {}: {error:#}", path.display()));
        let mut further = 0;
        Ok(Box::new(rows::read(path).map_err(unreadable)?.flat_map(move |row| {
            let (number, samples) = match row {
                Ok((number, text)) => (number + further, self.samples(&text)),
                Err(error) => return vec![Err(unreadable(error))],
            };
            let samples =
                samples.map_or_else(|error| vec![Err(error)], |samples| samples.into_iter().map(Ok).collect());
            further += samples.len() as u64 - 1;
            let line =
                |(sample, number)| Ok(Line { number, job: Box::new(move || self.job_of_sample(number, sample)) });
            samples.into_iter().zip(number..).map(line).collect()
        })))
    }
}

impl Samples<'_> {
    /// At least one.
    fn samples(&self, row: &str) -> Result<Vec<Sample>> {
        let mut fields: Map<String, Value> =
            serde_json::from_str(row).context("a sample is one JSON object on a line of its own")?;
        let names = if self.field.is_some() { self.field.as_slice() } else { &CODE_FIELDS };
        let present = || names.iter().filter(|name| fields.contains_key(**name));
        let name = *present().find(|name| !fields[**name].is_null()).or(present().next()).with_context(|| {
            format!(
                "the sample has no `{}`; --field names the one that holds its code",
                names[..names.len().min(2)].join("` or `")
            )
        })?;
        let texts = match fields[name].take() {
            Value::Array(texts) if !texts.is_empty() => texts,
            one => vec![one],
        };
        let sample = |value: Value| {
            let text = match &value {
                Value::String(text) => text.clone(),
                // The model gave no answer, which is a failure of its own.
                Value::Null => String::new(),
                _ => bail!("`{name}` is not text"),
            };
            let mut fields = fields.clone();
            fields[name] = value;
            Ok(Sample { text, fields })
        };
        texts.into_iter().map(sample).collect()
    }

    fn job_of_sample(&self, number: u64, sample: Result<Sample>) -> Job {
        let mut record = Record::new(number);
        let Sample { text, fields } = match sample {
            Ok(sample) => sample,
            Err(error) => return self.job(record, Err(error), None),
        };
        let id = ID_FIELDS
            .iter()
            .find_map(|name| fields.get(*name).filter(|id| !id.is_null()))
            .context("the sample has no `task_id`");
        let language =
            fields.get("language").and_then(Value::as_str).map(|name| self.name_of(&self.benchmark.own_language(name)));
        let entry = id.and_then(|id| {
            self.problems
                .find(&id.as_str().map_or(id.to_string(), String::from), |own| Some(self.name_of(own)) == language)
        });
        record.keep(fields);
        self.job(record, entry, Some(&text))
    }

    fn job(&self, mut record: Record, entry: Result<&Entry>, text: Option<&str>) -> Job {
        let body = entry.and_then(|entry| {
            let (task_id, language) = (Value::from(self.problems.task_id(entry)), self.name_of(&entry.language));
            (record.task_id, record.language) = (Some(task_id.clone()), Some(language.clone()));
            let mut body = self.body(entry, &language, text)?;
            self.options.apply(&mut body);
            (body["taskId"], body["language"]) = (task_id, language.into());
            Ok(serde_json::from_value(body)?)
        });
        match body {
            Ok(body) => Job::of(record, body),
            Err(error) => Job { record: record.refused("invalid_request", &format!("{error:#}")), request: None },
        }
    }

    fn body(&self, entry: &Entry, language: &str, text: Option<&str>) -> Result<Value> {
        let (benchmark, problem) = (self.benchmark, self.problems.load(entry)?);
        let (description, get) =
            (&benchmark.description, |expression: &Option<String>| benchmark.text(expression.as_ref(), &problem));
        let code = match text {
            None if description.reference.is_none() => bail!("{} publishes no solutions", benchmark.name),
            None => get(&description.reference)?,
            Some(text) => {
                let stop = description.stop.as_ref().map(|stop| benchmark.evaluate(stop, &problem)).transpose()?;
                let task = Task {
                    prompt: &get(&description.prompt)?.replace("\r\n", "\n"),
                    entry_point: &get(&description.entry_point)?,
                    suffix: &get(&description.suffix)?,
                    stop: &Vec::from_iter(
                        stop.iter().flat_map(minijinja::Value::try_iter).flatten().map(|it| it.to_string()),
                    ),
                    main: self.catalogue.find(language).and_then(|language| language.main_pattern.as_deref()),
                };
                extract(&task, text)
            }
        };
        Some(benchmark.job(&problem, language, &code)?)
            .filter(Value::is_object)
            .context("the benchmark's `job` is not an object")
    }

    fn name_of(&self, language: &str) -> String {
        self.catalogue.find(language).map_or(language, |known| &known.name).into()
    }
}
