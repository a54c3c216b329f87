//! What a gateway's engine needs of the machines that run its jobs.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::{Answer, Console, Job, Policy};

pub trait Workers: Send + Sync {
    /// Fails unless a job could be sent now.
    fn check(&self) -> Result<()>;

    /// Whether one worker has all of `needs`.
    fn can_run(&self, needs: &[Requirement]) -> bool;

    /// Dropping the future kills the job.
    fn run(&self, remote_job: RemoteJob) -> BoxFuture<'_, Result<Answer>>;
}

/// An accepted job, for a worker to accept again and run.
pub struct RemoteJob {
    /// With its language's own name and exact version.
    pub job: Job,
    pub needs: Vec<Requirement>,
    pub policy: Policy,
    pub caller: String,
    pub deadline: Option<Instant>,
    pub time_needed: Duration,
    pub console: Option<Console>,
}

/// One version of a language that a worker has.
#[derive(Clone, Serialize, Deserialize)]
pub struct ToolchainInfo {
    pub language: String,
    pub version: String,
    pub packages: Vec<String>,
}

pub struct Requirement {
    pub language: String,
    /// `None` if any will do.
    pub version: Option<String>,
}

impl Requirement {
    pub fn is_met_by(&self, stock: &[ToolchainInfo]) -> bool {
        let fits = |version| self.version.as_ref().is_none_or(|needed| needed == version);
        stock.iter().any(|it| it.language == self.language && fits(&it.version))
    }
}

/// For a field of JSON in a type that travels to or from a worker. Other formats hold it as text, which keeps its
/// numbers exact and its depth its own.
pub(crate) mod as_json {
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
