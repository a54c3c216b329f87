//! The one job type, which every dialect converts to.
//!
//! It travels from gateways to workers of other releases, so a new field needs `#[serde(default)]`. If ignoring it
//! could change a verdict, it also needs a new [`REVISION`].

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::File;

use crate::limits::RequestedLimits;
use crate::suite::Suite;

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
    Test(Box<Suite>),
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

/// Binary formats hold the limits as JSON text, which keeps their numbers exact.
pub mod as_json {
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
