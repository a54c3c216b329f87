//! Job in, answer out. What the submitted code does is a value; an [`Error`] is the caller's request or our fault.
//!
//! A [`Job`] is first accepted, which is where every refusal happens and nothing runs. The [`Plan`] then waits
//! for a [`Slot`] and runs in it. Dropping the future kills the job and frees the slot.
//!
//! On a gateway the same calls lead to [`Workers`], and jobs and answers travel as their `serde` forms.

mod engine;
mod error;
mod job;
mod judge;
mod limits;
mod memory;
mod parsing;
mod plan;
mod queue;
mod registry;
mod remote;
mod run;
mod runtime;

pub use engine::{Config, Engine};
pub use error::{Error, quoted};
pub use job::{Case, Checker, Compare, Expectation, Input, Job, Mode, Source, Submission, Suite, Task};
pub use judge::{CaseResult, CaseStatus, TestReport, TestResult, TestStatus, Verdict, Verification};
pub use limits::{Limits, MAX_FILES, Policy, RequestedLimits};
pub use memory::Held;
pub use plan::{Answer, Plan};
pub use queue::Slot;
pub use registry::LanguageInfo;
pub use remote::{RemoteJob, Requirement, ToolchainInfo, Workers};
pub use run::{Artifact, Compile, Console, Encoding, Event, LimitHit, Outcome, Raw, Status, Terminal};
pub use runtime::Trial;
pub use tollbox_sandbox::{Error as SandboxError, File, Keystroke, Stream};
