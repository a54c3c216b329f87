//! Runs a caller's tests. A pass needs exit 0, the harness's report that the tests ended, and no failure on the way.

use std::sync::Arc;

use super::executable::Executable;
use super::harness::{self, Event, Record};
use crate::answer::{Outcome, Status, TestResult, TestStatus, Verdict, Verification, clip};
use crate::blocking;
use crate::error::Result;
use crate::plan::VerifyPlan;
use crate::runtime::Runtime;

const MAX_MESSAGE_BYTES: usize = 1000;
const MAX_TESTS_LISTED: usize = 2000;

/// What a record's events add up to.
#[derive(Default)]
struct Summary {
    tests: Vec<TestResult>,
    any_passed: bool,
    first_failure: Option<String>,
    ended: bool,
}

pub async fn run(
    VerifyPlan { program, instructions, acts }: VerifyPlan,
    runtime: Arc<Runtime>,
    caller: &str,
) -> Result<Verification> {
    let mut executable = Executable::new(program, runtime);
    let (outcome, record) = match executable.build(Some(caller)).await? {
        Some(failed) => (failed, Record::default()),
        None => harness::run(&executable, executable.default_run(), instructions).await?,
    };
    let bytes = record.size() + outcome.stdout.len() + outcome.stderr.len();
    blocking::run(bytes, move || judge(outcome.fitted(), record, acts)).await
}

impl Summary {
    fn add(&mut self, event: Event) {
        match event {
            Event::Test(test) => self.add_test(test),
            Event::Failure(message) | Event::Unfit(message) | Event::Broken(message) => {
                self.first_failure.get_or_insert(message);
            }
            Event::End(reached) => self.ended = reached,
            Event::Returned(_) | Event::Threw { .. } => {}
        }
    }

    fn add_test(&mut self, mut test: TestResult) {
        self.any_passed |= test.result == TestStatus::Pass;
        if test.result == TestStatus::Fail {
            self.first_failure.get_or_insert_with(|| match &test.message {
                Some(message) => [&test.name, " failed: ", message].concat(),
                None => [&test.name, " failed."].concat(),
            });
        }
        if self.tests.len() < MAX_TESTS_LISTED {
            for text in [&mut test.name].into_iter().chain(&mut test.message) {
                clip(text, MAX_MESSAGE_BYTES / 2);
            }
            self.tests.push(test);
        }
    }
}

fn judge(mut outcome: Outcome, record: Record, acts: bool) -> Verification {
    let mut summary = Summary::default();
    record.read(|event| summary.add(event));
    let Summary { tests, any_passed, first_failure, ended } = summary;
    let limit_reached =
        || outcome.message.clone().unwrap_or("The tests reached the limit on processes or files.".into());
    let any_ran = acts || any_passed;
    let failure = match () {
        () if outcome.limit.is_some() => Some(limit_reached()),
        () if first_failure.is_some() => first_failure,
        () if outcome.status != Status::Ok => outcome.message.clone(),
        () if !ended => {
            Some("The process ended before the tests did, with status 0: the code under test exited.".into())
        }
        () if !any_ran => Some("No test ran: the tests only import and define. Call them, or name them test*.".into()),
        () => None,
    };
    let verdict = Verdict::of(failure.is_none());
    let mut reason = failure.unwrap_or("All tests passed.".into());
    clip(&mut reason, MAX_MESSAGE_BYTES);
    if verdict == Verdict::Fail && outcome.status == Status::Ok {
        outcome = Outcome { exit_code: 1, status: Status::RuntimeError, message: Some(reason.clone()), ..outcome };
    }
    Verification { verdict, reason, tests, outcome }
}
