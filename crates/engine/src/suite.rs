//! The cases of a job, and how they are judged.
//!
//! These types travel as a [`Job`](crate::Job) does, and a stored problem holds them, so every release must read what
//! an earlier one wrote.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::File;

use crate::compare::Compare;
use crate::json::Json;
use crate::limits::{RequestedLimits, as_json};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Suite {
    pub cases: Vec<Case>,
    pub mode: Option<Mode>,
    pub function: Option<String>,
    pub result_from: Option<usize>,
    pub compare: Option<Compare>,
    pub tolerance: Option<f64>,
    pub checker: Option<Checker>,
    pub stop_on_failure: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// Call the cases in one process, in order.
    #[serde(default)]
    pub shared_process: bool,
    /// Compare output as Kattis's default validator does with these flags.
    #[serde(default)]
    pub validator_flags: Option<Vec<String>>,
    #[serde(default)]
    pub interactor: Option<Checker>,
    #[serde(default)]
    pub groups: BTreeMap<String, Group>,
    /// By each language's own name.
    #[serde(default)]
    pub time_multipliers: BTreeMap<String, f64>,
    /// Results have no inputs, outputs or expected values.
    #[serde(default)]
    pub is_summary: bool,
    /// Set for a stored problem.
    #[serde(default)]
    pub data: Option<TestData>,
    /// The caller may not read the problem. Cases are hidden unless they say otherwise, and so is the checker's code.
    #[serde(default)]
    pub is_secret: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub name: Option<String>,
    pub input: Input,
    pub expectation: Expectation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Box<CaseSettings>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
    /// Where the input is, if the value in `input` only stands for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_input: Option<StoredValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_expected: Option<StoredValue>,
}

/// What one case's run has that the others do not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CaseSettings {
    #[serde(with = "as_json")]
    pub limits: RequestedLimits,
    pub files: Vec<File>,
}

/// The key that a case's input came under says something of the mode.
#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    Absent,
    Value(Json),
    /// An array.
    Args(Json),
    Stdin(Json),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Expectation {
    Value(Json),
    /// An error of this type, or of any if it is empty.
    Throws(String),
}

/// A stored problem's long values, one after another.
#[derive(Clone, Serialize, Deserialize)]
pub struct TestData {
    /// Names the content, in hexadecimal.
    pub digest: String,
    pub bytes: u64,
}

/// A part of the [`TestData`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StoredValue {
    pub offset: u64,
    pub length: u64,
    /// It is a string's own text, and not JSON.
    pub is_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Call a function with each case's input, and compare what it returns.
    Function,
    /// Feed each case's input to the program, and compare what it prints.
    Stdin,
}

/// A program that speaks a protocol, or else code that defines `check(input, expected, actual)`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checker {
    pub language: String,
    pub code: String,
    #[serde(default)]
    pub protocol: Option<Protocol>,
    #[serde(default)]
    pub files: Vec<File>,
    /// Follow the protocol's own.
    #[serde(default)]
    pub args: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Testlib,
    Kattis,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Group {
    pub score: f64,
    pub aggregate: Aggregate,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    /// The group is as good as its worst case.
    #[default]
    All,
    /// Each case earns an equal share.
    Sum,
}

impl Suite {
    /// The checker and the interactor.
    pub fn judges(&self) -> [Option<&Checker>; 2] {
        [self.checker.as_ref(), self.interactor.as_ref()]
    }

    /// Whether it has anything that came with stored problems.
    pub(crate) fn has_contest_features(&self) -> bool {
        let is_plain = |checker: &Checker| checker.protocol.is_none() && checker.files.is_empty();
        self.data.is_some()
            || self.is_summary
            || self.validator_flags.is_some()
            || self.interactor.is_some()
            || !(self.groups.is_empty() && self.time_multipliers.is_empty() && self.checker.iter().all(is_plain))
            || self.cases.iter().any(|case| case.settings.is_some() || case.group.is_some() || case.hidden.is_some())
    }
}

impl Case {
    /// The bytes of its input and expected value that are in memory.
    pub fn json_size(&self) -> usize {
        self.input.json().text().len() + self.expectation.json_size()
    }
}

impl Expectation {
    pub(crate) fn json_size(&self) -> usize {
        if let Self::Value(value) = self { value.text().len() } else { 0 }
    }
}

impl Input {
    /// `null` if absent.
    pub fn json(&self) -> Json {
        match self {
            Self::Absent => Json::default(),
            Self::Value(json) | Self::Args(json) | Self::Stdin(json) => json.clone(),
        }
    }

    /// Another value, under the same key.
    pub fn with(&self, json: Json) -> Self {
        match self {
            Self::Absent | Self::Value(_) => Self::Value(json),
            Self::Args(_) => Self::Args(json),
            Self::Stdin(_) => Self::Stdin(json),
        }
    }
}
