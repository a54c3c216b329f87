//! Verdicts: `/verify` runs a caller's tests beside the code, and `/api/test` compares outside the sandbox.

mod arguments;
mod case;
mod compare;
mod function;
#[cfg(test)]
mod fuzzing;
mod harness;
mod report;
mod suite;
mod verify;

pub use report::{CaseResult, CaseStatus, TestReport, TestResult, TestStatus, Verdict, Verification};
pub(crate) use suite::TestPlan;
pub(crate) use verify::VerifyPlan;
