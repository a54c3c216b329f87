//! Judges what one case's run gave against what was expected.

use serde_json::json;

use crate::answer::{CaseResult, CaseStatus, SHARES, Status, clipped};
use crate::compare::{self, Compare, Rules, TooComplex};
use crate::error::quoted;
use crate::json::Json;
use crate::protocol::Judgement;
use crate::suite::Expectation;

const PASSES_WHEN_SORTED: usize = 256;

/// What came of running the code on one input.
pub enum Actual {
    Returned(Json),
    /// The program was fed its input and ended well. Its output is the result's `stdout`.
    Printed,
    Threw {
        types: Vec<String>,
        message: String,
    },
    Nothing(Status, String),
}

pub type Failure = (CaseStatus, String);

/// How one job's cases are judged.
#[derive(Clone, Copy)]
pub struct Grader {
    pub rules: Rules,
    pub is_fed: bool,
    /// What one result may take as JSON, and one of its streams.
    pub room: usize,
    pub stream_room: usize,
}

impl Grader {
    /// Roughly how many bytes are read in judging a returned value. Sorting and pairing read each of them many times.
    pub fn cost_of(self, actual: &Actual) -> usize {
        let Actual::Returned(value) = actual else { return 0 };
        let (bytes, is_unordered) = (value.text().len(), self.rules.compare == Some(Compare::Unordered));
        if is_unordered || compare::has_markers(value.node()) { bytes * PASSES_WHEN_SORTED } else { bytes }
    }

    /// With a `judgement`, the values are not compared here.
    pub fn grade(
        self,
        mut result: CaseResult,
        actual: Actual,
        expectation: &Expectation,
        judgement: Option<Judgement>,
    ) -> CaseResult {
        let (failure, fraction) = match judgement {
            Some(Judgement { failure, fraction }) => (Ok(failure), fraction),
            None => (self.failure(&result, &actual, expectation), None),
        };
        match failure.and_then(|failure| self.show(&mut result, actual).map(|()| failure)) {
            Ok(failure) => CaseResult { fraction, ..self.finish(result, failure) },
            Err(limit) => self.finish(result, Some(too_complex(limit))),
        }
    }

    pub fn finish(self, mut result: CaseResult, failure: Option<Failure>) -> CaseResult {
        (result.passed, result.fraction) = (failure.is_none(), None);
        (result.status, result.message) =
            failure.map_or((CaseStatus::Ran(Status::Ok), None), |(status, why)| (status, Some(why)));
        result.fit(self.room, self.stream_room);
        result
    }

    fn failure(
        self,
        result: &CaseResult,
        actual: &Actual,
        expectation: &Expectation,
    ) -> Result<Option<Failure>, TooComplex> {
        let wrong = |why: String| (CaseStatus::WrongAnswer, why);
        let not_thrown =
            |kind: &str, got: String| Some(wrong(format!("expected {} to be thrown, got {got}", an_error(kind))));
        Ok(match (actual, expectation) {
            (Actual::Returned(actual), Expectation::Value(expected)) => {
                compare::value_difference(self.rules, expected.node(), actual.node())?.map(wrong)
            }
            (Actual::Printed, Expectation::Value(expected)) => {
                compare::text_difference(self.rules, &compare::as_text(expected.node()), &result.stdout)?.map(wrong)
            }
            (Actual::Returned(actual), Expectation::Throws(kind)) => not_thrown(kind, compare::shown(actual.node())),
            (Actual::Printed, Expectation::Throws(kind)) => {
                not_thrown(kind, quoted(Json::of(&quoted(&result.stdout)).text()))
            }
            (Actual::Threw { types, message }, _) => {
                let thrown = format!("{}: {}", quoted(first_type(types)), quoted(message));
                match expectation {
                    Expectation::Throws(kind)
                        if kind.is_empty() || kind == message || types.iter().any(|one| same_type(one, kind)) =>
                    {
                        None
                    }
                    Expectation::Throws(kind) => not_thrown(kind, thrown),
                    Expectation::Value(_) => {
                        Some((CaseStatus::Ran(Status::RuntimeError), format!("The function threw {thrown}")))
                    }
                }
            }
            // A program throws by failing with the error's name on standard error.
            (Actual::Nothing(Status::RuntimeError, _), Expectation::Throws(kind))
                if self.is_fed && result.stderr.contains(&**kind) =>
            {
                None
            }
            (Actual::Nothing(status, why), _) => Some((CaseStatus::Ran(*status), why.clone())),
        })
    }

    /// Sets the result's `actual`.
    fn show(self, result: &mut CaseResult, actual: Actual) -> Result<(), TooComplex> {
        let share = self.room / SHARES;
        result.actual = match actual {
            Actual::Returned(value) => compare::plain(&value)?,
            Actual::Printed => Json::of(&clipped(&result.stdout, share)),
            Actual::Threw { types, message } => {
                let [thrown, message] = [first_type(&types), &message].map(|text| clipped(text, share));
                Json::of(&json!({ "throws": thrown, "message": message }))
            }
            Actual::Nothing(..) => Json::default(),
        };
        Ok(())
    }
}

pub fn too_complex(limit: impl std::fmt::Display) -> Failure {
    (CaseStatus::Ran(Status::OutputLimit), format!("The result is too large to compare: {limit}."))
}

/// Only `true` from a checker is a pass. A string is its reason.
pub fn objection(verdict: Actual) -> Option<Failure> {
    let (wrong, fault) = (CaseStatus::WrongAnswer, CaseStatus::JudgeError);
    Some(match verdict {
        Actual::Returned(value) => match (value.node().as_bool(), value.node().as_str()) {
            (Some(true), _) => return None,
            (Some(false), _) => (wrong, "The checker rejected the answer.".into()),
            (_, Some(why)) => (wrong, ["The checker rejected the answer: ", &why].concat()),
            _ => (wrong, format!("The checker returned {}, and only true is a pass.", compare::shown(value.node()))),
        },
        Actual::Threw { types, message } => {
            (fault, ["The checker threw ", first_type(&types), ": ", &message].concat())
        }
        Actual::Nothing(_, why) => (fault, ["The checker failed. ", &why].concat()),
        Actual::Printed => (fault, "The checker returned nothing.".into()),
    })
}

fn first_type(types: &[String]) -> &str {
    types.first().map_or("an error", String::as_str)
}

fn an_error(kind: &str) -> String {
    if kind.is_empty() { "an error".into() } else { quoted(kind) }
}

/// Types match with or without their packages, as `std::out_of_range` is `out_of_range`.
fn same_type(thrown: &str, expected: &str) -> bool {
    let [thrown, expected] = [thrown, expected].map(|name| name.trim().rsplit(['.', ':', '\\']).next().unwrap_or(name));
    thrown.eq_ignore_ascii_case(expected)
}
