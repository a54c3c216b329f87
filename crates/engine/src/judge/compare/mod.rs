//! Compares what came out with what was expected, and points at the first difference.

mod texts;
mod values;

use std::borrow::Cow;

use serde_json::Value;
pub use values::plain;

use crate::Compare;
use crate::error::{Error, Result, quoted};

const DEFAULT_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct Rules {
    compare: Option<Compare>,
    tolerance: Option<f64>,
}

impl Rules {
    pub fn new(compare: Option<Compare>, tolerance: Option<f64>) -> Result<Self> {
        if tolerance.is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance)) {
            return Err(Error::Invalid("`tolerance` must be a number, zero or more".into()));
        }
        Ok(Self { compare, tolerance })
    }

    /// Within the tolerance, relative or absolute.
    fn agree(&self, a: f64, b: f64) -> bool {
        let tolerance =
            self.tolerance.unwrap_or(if self.compare == Some(Compare::Exact) { 0.0 } else { DEFAULT_TOLERANCE });
        (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0) && a.is_finite() && b.is_finite()
    }

    /// Numbers as they are written. Two integers must be the same, whatever their size.
    fn same_number(&self, a: &str, b: &str) -> bool {
        let is_integer = |text: &str| text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        match (a.parse(), b.parse()) {
            _ if a == b => true,
            _ if is_integer(a) && is_integer(b) => [a, b].iter().all(|&zero| zero == "0" || zero == "-0"),
            (Ok(a), Ok(b)) => self.agree(a, b),
            _ => false,
        }
    }
}

/// A case's value as a program's input or output: a list is its lines.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        Value::Array(lines) => {
            lines.iter().map(|line| line.as_str().map_or(line.to_string(), String::from) + "\n").collect()
        }
        other => other.to_string().into(),
    }
}

pub fn shown(value: &Value) -> String {
    quoted(&plain(value.clone()).to_string())
}
