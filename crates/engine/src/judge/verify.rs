//! Runs a caller's tests. A pass needs exit 0, the harness's word that the tests ended, and no failure on the way.

use serde_json::{Value, json};
use tollbox_languages::Verify;

use super::harness::{self, Event};
use crate::error::{Error, Result};
use crate::registry::Target;
use crate::run::{Program, clip};
use crate::{Outcome, Source, Status, Submission, TestResult, TestStatus, Verdict, Verification};

const LONGEST_MESSAGE: usize = 1000;
const MOST_TESTS_LISTED: usize = 2000;

pub(crate) struct VerifyPlan {
    pub program: Program,
    order: Value,
    /// The tests do more than import and define, so they may have checked something with no named test.
    acts: bool,
}

impl VerifyPlan {
    pub fn new(target: Target, mut submission: Submission, tests: String) -> Result<Self> {
        let language = target.language();
        let (Some(verify), Source::Code(code)) = (&language.verify, &submission.source) else {
            let name = &language.name;
            return Err(Error::Invalid(format!(
                "`language`: /verify does not cover {name}; /api/test does, in stdin mode"
            )));
        };
        let outline = harness::outline(language, "tests", &tests)?;
        let order = json!({ "tests": outline });
        let context = || {
            let code = harness::described(&harness::outline(language, "code", code)?, code);
            Ok(minijinja::context! { code, tests => harness::described(&outline, &tests) })
        };
        let sources = [(&verify.code, &**code), (&verify.tests, &tests)];
        let folder =
            harness::lay_out(language, std::mem::take(&mut submission.files), &sources, &verify.glue, context)?;
        let entry = verify.tests.clone();
        let program =
            Program::new(target, |language| language.verify.as_ref().map(Verify::recipe), folder, entry, submission)?;
        Ok(Self { program, order, acts: outline.acts })
    }

    pub async fn run(mut self, caller: &str) -> Result<Verification> {
        let (outcome, events) = match self.program.build(Some(caller)).await? {
            Some(failed) => (failed, Vec::new()),
            None => harness::run(&self.program, self.program.usual_run(), &self.order).await?,
        };
        Ok(judge(outcome.fitted(), events, self.acts))
    }
}

fn judge(mut outcome: Outcome, events: Vec<Event>, acts: bool) -> Verification {
    let (mut tests, mut first_failure, mut ended) = (Vec::<TestResult>::new(), None, false);
    for event in events {
        let failure = match event {
            Event::Test(test) => {
                let failure = (test.result == TestStatus::Fail).then(|| match &test.message {
                    Some(message) => format!("{} failed: {message}", test.name),
                    None => format!("{} failed.", test.name),
                });
                tests.push(test);
                failure
            }
            Event::Failure(message) | Event::Unfit(message) | Event::Broken(message) => Some(message),
            Event::End(reached) => {
                ended = reached;
                None
            }
            Event::Returned(_) | Event::Threw { .. } => None,
        };
        first_failure = first_failure.or(failure);
    }
    let limit_reached =
        || outcome.message.clone().unwrap_or("The tests reached the limit on processes or files.".into());
    let any_ran = acts || tests.iter().any(|test| test.result == TestStatus::Pass);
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
    clip(&mut reason, LONGEST_MESSAGE);
    if verdict == Verdict::Fail && outcome.status == Status::Ok {
        outcome = Outcome { exit_code: 1, status: Status::RuntimeError, message: Some(reason.clone()), ..outcome };
    }
    tests.truncate(MOST_TESTS_LISTED);
    for text in tests.iter_mut().flat_map(|test| [Some(&mut test.name), test.message.as_mut()]).flatten() {
        clip(text, LONGEST_MESSAGE / 2);
    }
    Verification { verdict, reason, tests, outcome }
}
