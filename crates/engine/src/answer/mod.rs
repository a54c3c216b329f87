//! What a job comes to. The server and the cluster each have their own format for these types.

mod artifact;
mod clip;
mod kinds;
mod outcome;
mod score;
mod test_report;
mod verification;

pub use artifact::{Artifact, Encoding};
pub(crate) use artifact::{PLOTS, UNSHOWN_PLOT, fitting};
pub(crate) use clip::clipped;
pub use clip::{clip, json_size};
pub use kinds::Answer;
pub use outcome::{Compile, LimitHit, Outcome, Raw, Status};
pub use score::GroupResult;
pub(crate) use score::of_groups;
pub(crate) use test_report::SHARES;
pub use test_report::{CaseResult, CaseStatus, TestReport};
pub use verification::{Counts, Evidence, TestResult, TestStatus, Verdict, Verification};
