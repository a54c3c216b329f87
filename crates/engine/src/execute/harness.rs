//! What the engine and the harness in a sandbox say to each other. `docs/languages.md` gives the formats.

use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use tollbox_sandbox::{File, Wanted};

use super::executable::{Executable, Run};
use super::exit::size_as_text;
use crate::answer::{Outcome, TestResult, TestStatus};
use crate::error::{Result, quoted};
use crate::json::{Json, Kind, Node};

const INSTRUCTIONS: &str = "/tmp/.tollbox/order.json";
pub const RECORD: &str = "/tmp/.tollbox/record.jsonl";
const MAX_RECORD_BYTES: usize = 32 << 20;
/// An error's type and those that it inherits from.
const MAX_TYPES: usize = 100;

/// What a harness wrote. The submitted code shares a process with the harness, so none of it is trusted.
#[derive(Default)]
pub struct Record {
    bytes: Bytes,
    is_partial: bool,
}

#[derive(Debug)]
pub enum Event {
    Test(TestResult),
    /// Something failed outside any named test.
    Failure(String),
    /// The tests did something, though their outline does not show it.
    Ran,
    /// The tests reached their end.
    End(bool),
    Returned(Json),
    Threw {
        types: Vec<String>,
        message: String,
    },
    /// The function could not be called, or its result cannot be written as JSON.
    Unfit(String),
    /// The code has a syntax error, in a language with no build to find it.
    Broken(String),
    /// One of several cases has ended, after so long.
    Took(Duration),
}

/// One line of a record. Its value is read by hand, since serde's errors quote a wrong string at six times its size.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line<'a> {
    Test(#[serde(borrow)] &'a RawValue),
    Failure(&'a RawValue),
    Ran(&'a RawValue),
    End(&'a RawValue),
    Returned(&'a RawValue),
    Threw(&'a RawValue),
    Unfit(&'a RawValue),
    Broken(&'a RawValue),
    Took(&'a RawValue),
}

/// Runs the program under its harness, which finds `instructions` in a file.
pub async fn run(executable: &Executable, mut run: Run, instructions: Bytes) -> Result<(Outcome, Record)> {
    run.files.push(File::new(INSTRUCTIONS, instructions));
    run.collect = Wanted::new(vec![RECORD.into()], (MAX_RECORD_BYTES + RECORD.len()) as u64);
    let (outcome, mut collected) = executable.run(run).await?;
    let bytes = collected.files.pop().map(|file| file.content).unwrap_or_default();
    Ok((outcome, Record { bytes, is_partial: collected.is_partial }))
}

impl From<Bytes> for Record {
    fn from(bytes: Bytes) -> Self {
        Self { bytes, is_partial: false }
    }
}

impl Record {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_too_large(&self) -> bool {
        self.is_partial || size_as_text(&self.bytes) > MAX_RECORD_BYTES
    }

    /// Hands over one event at a time, since a record can hold millions. What cannot be read ends it, as `Unfit`.
    pub fn read(self, mut on_event: impl FnMut(Event)) {
        if self.is_too_large() {
            return on_event(Event::Unfit("The result is larger than 32 MiB as JSON.".into()));
        }
        let text = String::from_utf8_lossy(&self.bytes);
        let mut lines = serde_json::Deserializer::from_str(&text).into_iter::<Line>();
        if let Err(cause) = lines.try_for_each(|line| line.map_err(brief).and_then(Line::event).map(&mut on_event)) {
            on_event(Event::Unfit(format!("The result cannot be read ({cause}); JSON may nest 128 deep at most.")));
        }
    }
}

impl Line<'_> {
    fn event(self) -> Result<Event, String> {
        let (Self::Test(raw)
        | Self::Failure(raw)
        | Self::Ran(raw)
        | Self::End(raw)
        | Self::Returned(raw)
        | Self::Threw(raw)
        | Self::Unfit(raw)
        | Self::Broken(raw)
        | Self::Took(raw)) = self;
        let json = Json::from_raw(raw).map_err(brief)?;
        let event = match self {
            Self::Test(_) => test(json.node()).map(Event::Test),
            Self::Failure(_) => string(json.node()).map(Event::Failure),
            Self::Ran(_) => Some(Event::Ran),
            Self::End(_) => json.node().as_bool().map(Event::End),
            Self::Returned(_) => Some(Event::Returned(json)),
            Self::Threw(_) => threw(json.node()),
            Self::Unfit(_) => string(json.node()).map(Event::Unfit),
            Self::Broken(_) => string(json.node()).map(Event::Broken),
            Self::Took(_) => json.text().parse().ok().map(Duration::from_micros).map(Event::Took),
        };
        event.ok_or_else(|| "a field is missing or of the wrong type".into())
    }
}

fn test(test: Node) -> Option<TestResult> {
    let result = match &*test.get("result")?.as_str()? {
        "pass" => TestStatus::Pass,
        "fail" => TestStatus::Fail,
        "skip" => TestStatus::Skip,
        _ => return None,
    };
    let message = test.get("message").and_then(string);
    Some(TestResult { name: string(test.get("name")?)?, result, message, duration_ms: None })
}

fn threw(error: Node) -> Option<Event> {
    let types = error.get("types").filter(|types| types.kind() == Kind::Array)?;
    let types = types.items().take(MAX_TYPES).map(string).collect::<Option<_>>()?;
    Some(Event::Threw { types, message: string(error.get("message")?)? })
}

fn string(node: Node) -> Option<String> {
    node.as_str().map(String::from)
}

fn brief(error: impl std::fmt::Display) -> String {
    quoted(&error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn events(record: impl Into<Vec<u8>>) -> Vec<Event> {
        let mut events = Vec::new();
        Record::from(Bytes::from(record.into())).read(|event| events.push(event));
        events
    }

    #[test]
    fn a_wrong_event_ends_the_record_with_a_short_message() {
        for wrong in [json!({ "end": "\x7f".repeat(9000) }), json!({ "x".repeat(9000): 1 }), json!({ "test": [] })] {
            let events = events(format!("{wrong}{}", json!({ "end": true })));
            assert!(matches!(&events[..], [Event::Unfit(why)] if why.len() < 300), "{events:?}");
        }
    }
}
