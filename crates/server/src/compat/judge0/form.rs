//! Reads attributes as Rails does: any may come as a string, and null or a blank number is absent.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use tollbox_engine::{Json, Kind};

use crate::http::{Text, from_base64};

const MAX_LINE_CHARS: usize = 512;

pub type Attributes = HashMap<String, Json>;

/// Messages by attribute.
pub type FieldErrors = BTreeMap<&'static str, Vec<String>>;

pub struct Form {
    pub attributes: Attributes,
    pub errors: FieldErrors,
}

impl Form {
    pub fn fault(&mut self, field: &'static str, message: impl Into<String>) {
        self.errors.entry(field).or_default().push(message.into());
    }

    pub fn text(&mut self, field: &'static str) -> Option<String> {
        let value = self.attributes.remove(field).filter(|value| value.node().kind() != Kind::Null)?;
        let text = Text::of(value.node());
        if text.is_none() {
            self.fault(field, "is invalid");
        }
        text.map(|Text(text)| text)
    }

    pub fn bytes(&mut self, field: &'static str, is_base64: bool) -> Option<Bytes> {
        let text = self.text(field)?;
        let bytes = if is_base64 { from_base64(text) } else { Ok(text.into()) };
        bytes.map(Bytes::from).map_err(|error| self.fault(field, format!("is not base64: {error}"))).ok()
    }

    pub fn line(&mut self, field: &'static str) -> Option<String> {
        let line = self.text(field).filter(|line| !line.trim().is_empty())?;
        if line.chars().count() > MAX_LINE_CHARS {
            self.fault(field, format!("is too long (maximum is {MAX_LINE_CHARS} characters)"));
        } else if shlex::split(&line).is_none() {
            self.fault(field, "has a quotation mark that is never closed");
        }
        Some(line)
    }

    pub fn flag(&mut self, field: &'static str) -> bool {
        self.text(field).is_some_and(|text| !["", "0", "f", "false", "off"].contains(&&*text.trim().to_lowercase()))
    }

    pub fn number(&mut self, field: &'static str, min: f64, max: f64) -> Option<f64> {
        let text = self.text(field).filter(|text| !text.trim().is_empty())?;
        let fault = match text.trim().parse().ok().filter(|number: &f64| number.is_finite()) {
            None => "is not a number".into(),
            Some(number) if number < min => format!("must be greater than or equal to {min}"),
            Some(number) if number > max => format!("must be less than or equal to {max}"),
            number => return number,
        };
        self.fault(field, fault);
        None
    }

    pub fn whole(&mut self, field: &'static str, min: u64, max: u64) -> Option<u64> {
        self.number(field, min as f64, max as f64).map(|number| number as u64)
    }
}
