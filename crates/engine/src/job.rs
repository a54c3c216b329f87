//! The one job type, which every dialect converts to.

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tollbox_sandbox::File;

use crate::RequestedLimits;

pub struct Job {
    pub submission: Submission,
    pub task: Task,
}

#[derive(Default)]
pub struct Submission {
    pub language: String,
    pub version: String,
    pub source: Source,
    pub files: Vec<File>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub limits: RequestedLimits,
    /// Globs of the files to bring back.
    pub artifacts: Vec<String>,
    pub compiler_args: Vec<String>,
}

pub enum Source {
    Code(String),
    /// The program is among the submission's files. A lone one may have an empty path.
    Files {
        entrypoint: Option<String>,
    },
    /// Two of the files, for the language's interpreter. The run gets all that the build leaves in its folder.
    Scripts {
        build: Option<String>,
        run: String,
    },
}

impl Default for Source {
    fn default() -> Self {
        Self::Files { entrypoint: None }
    }
}

pub enum Task {
    Run {
        stdin: Bytes,
    },
    /// Compile or parse, and run nothing.
    Check,
    Verify {
        tests: String,
    },
    Test(Suite),
}

#[derive(Default)]
pub struct Suite {
    pub cases: Vec<Case>,
    pub mode: Option<Mode>,
    pub function: Option<String>,
    pub result_from: Option<usize>,
    pub compare: Option<Compare>,
    pub tolerance: Option<f64>,
    pub checker: Option<Checker>,
    pub stop_on_failure: bool,
}

pub struct Case {
    pub name: Option<String>,
    pub input: Input,
    pub expectation: Expectation,
}

/// The key that a case's input came under says something of the mode.
pub enum Input {
    Absent,
    Value(Value),
    Args(Vec<Value>),
    Stdin(Value),
}

pub enum Expectation {
    Value(Value),
    /// An error of this type, or of any if it is empty.
    Throws(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Call a function with each case's input, and compare what it returns.
    Function,
    /// Feed each case's input to the program, and compare what it prints.
    Stdin,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compare {
    /// Byte for byte; numbers with no tolerance.
    Exact,
    /// Word by word, whatever white space is between.
    Tokens,
    /// Lines, or the items of the returned list, in any order.
    Unordered,
}

/// Code that defines `check(input, expected, actual)` and returns true for a right answer.
#[derive(Deserialize, JsonSchema)]
pub struct Checker {
    pub language: String,
    pub code: String,
}
