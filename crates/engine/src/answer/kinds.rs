use super::artifact::Artifact;
use super::outcome::{Outcome, Status};
use super::test_report::{CaseResult, TestReport};
use super::verification::{Verdict, Verification};

pub enum Answer {
    Ran(Outcome),
    Verified(Verification),
    Tested(TestReport),
}

impl Answer {
    /// Whether the program ran to a clean end, or every test passed.
    pub fn is_success(&self) -> bool {
        match self {
            Self::Ran(outcome) => outcome.status == Status::Ok,
            Self::Verified(verification) => verification.verdict == Verdict::Pass,
            Self::Tested(report) => report.verdict == Verdict::Pass,
        }
    }

    /// Roughly the bytes that it holds.
    pub fn size(&self) -> usize {
        let files = |artifacts: &[Artifact]| artifacts.iter().map(|artifact| artifact.content.len()).sum::<usize>();
        let case = |case: &CaseResult| {
            let values = [&case.input, &case.expected, &case.actual].into_iter().chain(&case.args);
            case.stdout.len()
                + case.stderr.len()
                + files(&case.artifacts)
                + values.map(|it| it.text().len()).sum::<usize>()
        };
        match self {
            Self::Ran(outcome) | Self::Verified(Verification { outcome, .. }) => {
                outcome.stdout.len() + outcome.stderr.len() + files(&outcome.artifacts)
            }
            Self::Tested(report) => report.results.iter().map(case).sum(),
        }
    }

    pub(crate) fn warnings_mut(&mut self) -> &mut Vec<String> {
        match self {
            Self::Ran(outcome) | Self::Verified(Verification { outcome, .. }) => &mut outcome.warnings,
            Self::Tested(report) => &mut report.warnings,
        }
    }

    pub fn outcome_mut(&mut self) -> Option<&mut Outcome> {
        match self {
            Self::Ran(outcome) | Self::Verified(Verification { outcome, .. }) => Some(outcome),
            Self::Tested(_) => None,
        }
    }
}
