//! Runs and judges one case. Its expected value stays out here, or goes to the checker's own sandbox.

use std::time::Instant;

use serde_json::{Value, json};
use tollbox_languages::Function;

use super::arguments::Arguments;
use super::compare::{self, Rules};
use super::harness::{self, Event};
use crate::error::{Result, quoted};
use crate::limits::OUTPUT_WRITTEN;
use crate::run::{Program, Run};
use crate::{Case, CaseResult, CaseStatus, Expectation, Input, Outcome, Status};

pub struct Runner {
    pub program: Program,
    pub method: Method,
    pub rules: Rules,
    pub checker: Option<(Program, Callee)>,
}

pub enum Method {
    Feed,
    Call(Callee),
    /// The code does not parse, so it is only run to get its language's own words for that.
    ShowErrors,
}

pub struct Callee {
    pub function: Function,
    pub result_from: Option<usize>,
}

/// What came of running the code on one input.
enum Got {
    Value(Value),
    Threw { types: Vec<String>, message: String },
    Nothing(Status, String),
}

type Failure = (CaseStatus, String);

impl Runner {
    /// Gives an outcome if no case can pass.
    pub async fn build(&mut self, caller: &str) -> Result<Option<Outcome>> {
        if let Some(failed) = self.program.build(Some(caller)).await? {
            return Ok(Some(failed));
        }
        if let Method::ShowErrors = self.method {
            let (mut outcome, _) = self.program.run(self.program.usual_run()).await?;
            if outcome.status == Status::Ok {
                outcome.status = Status::RuntimeError;
                outcome.stderr =
                    "The function cannot be found, since the parser does not know some of this syntax.".into();
            }
            outcome.read_as_build();
            return Ok(Some(outcome));
        }
        let Some((checker, _)) = &mut self.checker else { return Ok(None) };
        let message = Some("The checker does not compile; its compiler's errors are in `compile`.".into());
        Ok(checker.build(Some(caller)).await?.map(|failed| Outcome { message, ..failed }))
    }

    /// With no `deadline`, the case is skipped because an earlier one failed.
    pub async fn judge(
        &self,
        index: usize,
        Case { name, input, expectation }: Case,
        arguments: Option<Arguments>,
        broken: Option<&Outcome>,
        deadline: Option<Instant>,
    ) -> Result<CaseResult> {
        let mut result = CaseResult {
            index,
            name,
            passed: false,
            status: CaseStatus::Skipped,
            input: match input {
                Input::Absent => Value::Null,
                Input::Args(args) => args.into(),
                Input::Value(value) | Input::Stdin(value) => value,
            },
            args: None,
            expected: Value::Null,
            actual: Value::Null,
            stdout: String::new(),
            stderr: String::new(),
            message: None,
            truncated: false,
            duration_ms: 0,
            artifacts: Vec::new(),
        };
        let failure = match (broken, deadline) {
            (Some(broken), _) => Some((CaseStatus::Ran(broken.status), broken.message.clone().unwrap_or_default())),
            (None, None) => Some((CaseStatus::Skipped, "Skipped, since an earlier case failed.".into())),
            (None, Some(deadline)) if Instant::now() >= deadline => Some((
                CaseStatus::Skipped,
                "Skipped, since the time for all cases ran out; send fewer in one call.".into(),
            )),
            (None, Some(deadline)) => {
                let got = self.run(&mut result, arguments.as_ref(), deadline).await?;
                self.compare(&mut result, got, &expectation, deadline).await?
            }
        };
        result.passed = failure.is_none();
        (result.status, result.message) =
            failure.map_or((CaseStatus::Ran(Status::Ok), None), |(status, why)| (status, Some(why)));
        result.args = arguments.map(|arguments| arguments.args.into());
        result.expected = match expectation {
            Expectation::Value(value) => value,
            Expectation::Throws(kind) => json!({ "throws": kind }),
        };
        Ok(result)
    }

    async fn run(&self, result: &mut CaseResult, arguments: Option<&Arguments>, deadline: Instant) -> Result<Got> {
        let (outcome, got) = match (&self.method, arguments) {
            (Method::Call(callee), Some(arguments)) => callee.call(&self.program, arguments, deadline).await?,
            _ => {
                let mut run = Run {
                    stdin: compare::as_text(&result.input).into_owned().into(),
                    ..until(&self.program, deadline)
                };
                // Output is compared in full, however little of it the answer shows.
                run.limits.output_kept = OUTPUT_WRITTEN as usize;
                let (outcome, _) = self.program.run(run).await?;
                let got = match outcome.status {
                    Status::Ok => Got::Value(outcome.stdout.clone().into()),
                    status => Got::Nothing(status, outcome.message.clone().unwrap_or_default()),
                };
                (outcome, got)
            }
        };
        let Outcome { stdout, stderr, truncated, duration_ms, artifacts, .. } = outcome;
        result.artifacts = artifacts;
        (result.stdout, result.stderr, result.truncated, result.duration_ms) = (stdout, stderr, truncated, duration_ms);
        Ok(got)
    }

    async fn compare(
        &self,
        result: &mut CaseResult,
        got: Got,
        expectation: &Expectation,
        deadline: Instant,
    ) -> Result<Option<Failure>> {
        let wrong = |why: String| (CaseStatus::WrongAnswer, why);
        let is_fed = matches!(self.method, Method::Feed);
        Ok(match (got, expectation) {
            (Got::Value(actual), Expectation::Value(expected)) => {
                let difference = match &self.checker {
                    Some((program, check)) => {
                        let args = vec![result.input.clone(), expected.clone(), compare::plain(actual.clone())];
                        objection(check.call(program, &Arguments { args, names: None }, deadline).await?.1)
                    }
                    None if is_fed => self.rules.texts(&compare::as_text(expected), &result.stdout),
                    None => self.rules.values(expected, &actual),
                };
                result.actual = compare::plain(actual);
                difference.map(wrong)
            }
            (Got::Value(actual), Expectation::Throws(kind)) => {
                result.actual = compare::plain(actual);
                Some(wrong(format!("expected {} to be thrown, got {}", an_error(kind), compare::shown(&result.actual))))
            }
            (Got::Threw { types, message }, _) => {
                let thrown = types.first().map_or("an error", String::as_str);
                result.actual = json!({ "throws": thrown, "message": message });
                let thrown = format!("{}: {}", quoted(thrown), quoted(&message));
                match expectation {
                    Expectation::Throws(kind)
                        if kind.is_empty() || *kind == message || types.iter().any(|one| same_type(one, kind)) =>
                    {
                        None
                    }
                    Expectation::Throws(kind) => {
                        Some(wrong(format!("expected {} to be thrown, got {thrown}", an_error(kind))))
                    }
                    Expectation::Value(_) => {
                        Some((CaseStatus::Ran(Status::RuntimeError), format!("The function threw {thrown}")))
                    }
                }
            }
            // A program throws by failing with the error's name on standard error.
            (Got::Nothing(Status::RuntimeError, _), Expectation::Throws(kind))
                if is_fed && result.stderr.contains(&**kind) =>
            {
                None
            }
            (Got::Nothing(status, why), _) => Some((CaseStatus::Ran(status), why)),
        })
    }
}

impl Callee {
    async fn call(&self, program: &Program, arguments: &Arguments, deadline: Instant) -> Result<(Outcome, Got)> {
        let order = json!({ "function": self.function, "resultFrom": self.result_from, "args": arguments.args, "names": arguments.names });
        let (outcome, mut events) = harness::run(program, until(program, deadline), &order).await?;
        let got = match (outcome.status, events.pop()) {
            (Status::Ok | Status::RuntimeError, Some(Event::Threw { types, message })) => Got::Threw { types, message },
            (Status::Ok | Status::RuntimeError, Some(Event::Unfit(why))) => Got::Nothing(Status::RuntimeError, why),
            (Status::Ok, Some(Event::Broken(why))) => Got::Nothing(Status::CompileError, why),
            (Status::Ok, Some(Event::Returned(value))) => Got::Value(value),
            (Status::Ok, _) => {
                Got::Nothing(Status::RuntimeError, "The process exited before the function returned.".into())
            }
            (status, _) => Got::Nothing(status, outcome.message.clone().unwrap_or_default()),
        };
        Ok((outcome, got))
    }
}

fn until(program: &Program, deadline: Instant) -> Run {
    let mut run = program.usual_run();
    run.limits.wall_time = run.limits.wall_time.min(deadline.saturating_duration_since(Instant::now()));
    run
}

/// Only `true` from a checker is a pass. A string is its reason.
fn objection(verdict: Got) -> Option<String> {
    match verdict {
        Got::Value(Value::Bool(true)) => None,
        Got::Value(Value::Bool(false)) => Some("The checker rejected the answer.".into()),
        Got::Value(Value::String(why)) => Some(format!("The checker rejected the answer: {why}")),
        Got::Value(other) => Some(format!("The checker returned {}, and only true is a pass.", compare::shown(&other))),
        Got::Threw { types, message } => {
            Some(format!("The checker threw {}: {message}", types.first().map_or("", String::as_str)))
        }
        Got::Nothing(_, why) => Some(format!("The checker failed. {why}")),
    }
}

fn an_error(kind: &str) -> String {
    if kind.is_empty() { "an error".into() } else { quoted(kind) }
}

/// With or without its package, as `std::out_of_range` is `out_of_range`.
fn same_type(thrown: &str, expected: &str) -> bool {
    let bare = |name: &str| name.trim().rsplit(['.', ':', '\\']).next().map(str::to_ascii_lowercase);
    bare(thrown) == bare(expected)
}
