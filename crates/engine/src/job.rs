//! The one job type, which every dialect converts to.
//!
//! It travels from gateways to workers of other releases, so a new field needs `#[serde(default)]`. If ignoring it
//! could change a verdict, it also needs a new [`REVISION`].

use std::collections::BTreeMap;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::File;

use crate::compare::Compare;
use crate::json::Json;
use crate::limits::RequestedLimits;

/// What this release's workers understand. A job goes only to a worker of its own revision or a later one.
pub(crate) const REVISION: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub submission: Submission,
    pub task: Task,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submission {
    pub language: String,
    pub version: String,
    pub source: Source,
    pub files: Vec<File>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    #[serde(with = "as_json")]
    pub limits: RequestedLimits,
    /// Globs of the files to bring back.
    pub artifacts: Vec<String>,
    /// For the compiler, or else the interpreter.
    pub compiler_args: Vec<String>,
    /// No other source file is given to the compiler.
    #[serde(default)]
    pub builds_entry_alone: bool,
    /// Only a worker that has it gets the job, so it needs no revision.
    #[serde(default)]
    pub environment: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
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

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Run {
        stdin: Bytes,
    },
    /// Compile or parse, and run nothing.
    Check,
    Verify(Tests),
    Test(Suite),
    /// The submission's language is the shell, and its files are the project's unless there is an archive.
    Project(Project),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Project {
    /// A zip or tar file.
    pub archive: Option<Bytes>,
    /// A unified diff.
    pub patch: Option<String>,
    pub command: Option<String>,
    /// Whose layout it has, if the caller says.
    pub language: Option<String>,
    pub fail_on_skip: bool,
    /// Stop once it is unpacked and patched and its layout is known. The outcome's message is the fault, if any.
    pub is_dry_run: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tests {
    #[serde(rename = "tests")]
    pub source: String,
    /// Build the code, a line break and the tests as one source.
    #[serde(default)]
    pub join: bool,
    #[serde(default)]
    pub fail_on_skip: bool,
}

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
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    pub name: Option<String>,
    pub input: Input,
    pub expectation: Expectation,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Call a function with each case's input, and compare what it returns.
    Function,
    /// Feed each case's input to the program, and compare what it prints.
    Stdin,
}

/// Code that defines `check(input, expected, actual)` and returns true for a right answer.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checker {
    pub language: String,
    pub code: String,
}

impl Case {
    /// The bytes of its input and expected value.
    pub fn json_size(&self) -> usize {
        let expected = if let Expectation::Value(value) = &self.expectation { value.text().len() } else { 0 };
        self.input.json().text().len() + expected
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
}

/// Binary formats hold the limits as JSON text, which keeps their numbers exact.
mod as_json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() {
            return value.serialize(out);
        }
        out.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'a, T: DeserializeOwned, D: Deserializer<'a>>(from: D) -> Result<T, D::Error> {
        if from.is_human_readable() {
            return T::deserialize(from);
        }
        serde_json::from_str(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}
