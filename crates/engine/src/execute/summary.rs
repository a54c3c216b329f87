//! Adds tests up to a verdict.

use crate::answer::{Counts, Evidence, Outcome, Status, TestResult, TestStatus, Verdict, Verification, clip};
use crate::error::quoted;

const MAX_MESSAGE_BYTES: usize = 1000;
/// Past this, as many failed tests again are listed.
const MAX_TESTS_LISTED: usize = 2000;

#[derive(Default)]
pub struct Summary {
    tests: Vec<TestResult>,
    pub counts: Counts,
    pub any_ran: bool,
    first_skipped: Option<String>,
    pub first_failure: Option<String>,
    /// Some run ended with only its exit status to go by.
    pub lacks_evidence: bool,
}

impl Summary {
    pub fn add_test(&mut self, file: Option<&str>, mut test: TestResult) {
        self.any_ran |= test.result == TestStatus::Pass;
        self.counts.add(test.result);
        if test.result == TestStatus::Skip {
            self.first_skipped.get_or_insert_with(|| in_file(file, quoted(&test.name)));
        }
        if self.tests.len() < MAX_TESTS_LISTED * if test.result == TestStatus::Fail { 2 } else { 1 } {
            for text in [&mut test.name].into_iter().chain(&mut test.message) {
                clip(text, MAX_MESSAGE_BYTES / 2);
            }
            self.tests.push(TestResult { name: in_file(file, test.name), ..test });
        }
    }

    /// `no_test` is the usual reason why none ran.
    pub fn conclude(self, mut outcome: Outcome, fail_on_skip: bool, no_test: &str) -> Verification {
        let Self { tests, counts, any_ran, first_skipped, first_failure, lacks_evidence } = self;
        let skipped = match counts.skipped {
            1 => "1 test was skipped".into(),
            count => format!("{count} tests were skipped"),
        };
        let failure = first_failure.or(match &first_skipped {
            Some(name) if fail_on_skip => Some(format!("{skipped}, and `failOnSkip` is set; the first is {name}.")),
            Some(_) if !any_ran => Some(format!("No test ran: {skipped}.")),
            None if !any_ran => Some(format!("No test ran: {no_test}.")),
            _ => None,
        });
        let verdict = Verdict::of(failure.is_none());
        let passed =
            first_skipped.map_or("All tests passed.".into(), |_| format!("The tests that ran passed; {skipped}."));
        let mut reason = failure.unwrap_or(passed);
        clip(&mut reason, MAX_MESSAGE_BYTES);
        if verdict == Verdict::Fail && outcome.status == Status::Ok {
            outcome = Outcome { exit_code: 1, status: Status::RuntimeError, message: Some(reason.clone()), ..outcome };
        }
        let evidence = if lacks_evidence { Evidence::ExitCode } else { Evidence::Harness };
        Verification { verdict, reason, evidence, tests, counts, outcome }
    }
}

pub fn failure_of(test: &TestResult) -> String {
    match &test.message {
        Some(message) => [&test.name, " failed: ", message].concat(),
        None => [&test.name, " failed."].concat(),
    }
}

pub fn limit_reached(outcome: &Outcome) -> String {
    outcome.message.clone().unwrap_or("The tests reached the limit on processes or files.".into())
}

pub fn in_file(file: Option<&str>, text: String) -> String {
    file.map(|file| format!("{}: {text}", quoted(file))).unwrap_or(text)
}
