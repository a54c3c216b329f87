//! Runs one case. Its expected value stays out here, or goes to a judge's own sandbox.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::json;
use tokio::sync::Mutex;
use tollbox_sandbox::Content;

use super::call::{self, Arguments, call};
use super::executable::{Executable, Run};
use super::grade::{Actual, Failure, Grader, too_complex};
use super::judges::{self, Interaction, Output, Task};
use super::shared_process::SharedProcess;
use super::values::Values;
use crate::answer::{CaseResult, CaseStatus, LimitHit, Outcome, Status};
use crate::blocking;
use crate::error::{Result, internal};
use crate::json::Json;
use crate::limits::OUTPUT_WRITTEN;
use crate::plan::{Convention, Judge, Method, PlannedCase, Signature};
use crate::protocol::{Judgement, Role};
use crate::runtime::TestInputs;
use crate::suite::{Case, Expectation};

pub struct Runner {
    pub executable: Executable,
    pub method: Method,
    pub grader: Grader,
    pub checker: Option<Judge<Executable>>,
    pub interactor: Option<Judge<Executable>>,
    pub shared: Option<Mutex<SharedProcess>>,
    pub data: Option<Arc<fs::File>>,
    pub inputs: Option<TestInputs>,
    pub is_summary: bool,
    /// The caller may not read the judges' code.
    pub is_secret: bool,
}

/// Why no case can pass.
pub struct Broken {
    pub status: CaseStatus,
    pub outcome: Outcome,
}

/// What the runs of one case came to.
struct Runs {
    outcome: Outcome,
    actual: Actual,
    /// A judge's word, which takes the place of a comparison.
    judgement: Option<Judgement>,
    /// The time that they took, one after another.
    spent: Duration,
    was_cut_short: bool,
}

impl Runner {
    /// The judges' builds are cached for `judges_owner`.
    pub async fn build(&mut self, caller: &str, judges_owner: &str) -> Result<Option<Broken>> {
        let broken = |outcome: Outcome| Some(Broken { status: CaseStatus::Ran(outcome.status), outcome });
        if let Some(failed) = self.executable.build(Some(caller)).await? {
            return Ok(broken(failed));
        }
        if let Method::ShowErrors = self.method {
            let (mut outcome, _) = self.executable.run(self.executable.default_run()).await?;
            if outcome.status == Status::Ok {
                outcome.status = Status::RuntimeError;
                outcome.stderr =
                    "The function cannot be found, since the parser does not know some of this syntax.".into();
            }
            outcome.read_as_build();
            return Ok(broken(outcome));
        }
        for (role, judge) in [(Role::Checker, &mut self.checker), (Role::Interactor, &mut self.interactor)] {
            let Some(Judge { program, .. }) = judge else { continue };
            if let Some(failed) = program.build(Some(judges_owner)).await? {
                let (compile, place) = match self.is_secret {
                    true => (None, "the problem's owner can see why"),
                    false => (failed.compile, "its compiler's errors are in `compile`"),
                };
                let message = Some(format!("The {} does not compile; {place}.", role.name()));
                let outcome = Outcome { message, compile, ..Outcome::default() };
                return Ok(Some(Broken { status: CaseStatus::JudgeError, outcome }));
            }
        }
        Ok(None)
    }

    /// Runs the case before the deadline, or gives it the failure without running it.
    ///
    /// Returns the result, and the time that its runs took.
    pub async fn judge(
        &self,
        planned: PlannedCase,
        turn: Result<Option<Instant>, Failure>,
    ) -> Result<(CaseResult, Duration)> {
        let PlannedCase { index, case, limits, folder, is_hidden, worth } = planned;
        let (grader, is_summary) = (Grader { stream_room: limits.output_bytes, ..self.grader }, self.is_summary);
        let (result, values, input) = self.prepare(index, case, turn.is_ok()).await?;
        let deadline = match turn {
            Ok(deadline) => deadline,
            Err(failure) => {
                let finish = move || grader.finish(result.redacted(is_hidden, is_summary), Some(failure));
                return Ok((blocking::run(values.size(), finish).await?, Duration::ZERO));
            }
        };
        let run = Run { folder, ..self.executable.run_within(&limits).until(deadline) };
        let task = Task { values: &values, is_fed: grader.is_fed, worth, is_secret: self.is_secret, deadline };
        let Runs { outcome, actual, judgement, spent, was_cut_short } = self.run(run, input, task).await?;

        let Outcome { stdout, stderr, truncated, duration_ms, cpu_ms, memory_kb, artifacts, .. } = outcome;
        let truncated = truncated || values.is_partial();
        let result = CaseResult { stdout, stderr, truncated, duration_ms, cpu_ms, memory_kb, artifacts, ..result };
        let bytes = values.stored_size() + grader.cost_of(&actual) + result.stdout.len() + result.stderr.len();
        let finish = move || {
            if was_cut_short {
                return Ok(grader.finish(result.redacted(is_hidden, is_summary), Some(out_of_time())));
            }
            let judgement = match (judgement, &actual) {
                (None, Actual::Printed) => values.compare_stored(grader.rules, &result.stdout)?.map(judgement_of),
                (judgement, _) => judgement,
            };
            Ok(grader.grade(result, actual, &values.expectation, judgement).redacted(is_hidden, is_summary))
        };
        Ok((blocking::run(bytes, finish).await?.map_err(cannot_read)?, spent))
    }

    /// Returns the result as it stands before the run, and the program's standard input or its harness's instructions.
    async fn prepare(&self, index: usize, case: Case, will_run: bool) -> Result<(CaseResult, Arc<Values>, Content)> {
        let (method, is_interactive) = (self.method.clone(), self.interactor.is_some());
        let has_check_function = matches!(self.checker, Some(Judge { convention: Convention::Function(_), .. }));
        let whole = will_run && (has_check_function || !matches!(method, Method::Feed));
        let stored = [case.stored_input, case.stored_expected].into_iter().flatten();
        let loaded: u64 = stored.filter(|value| whole || !value.is_text).map(|value| value.length).sum();
        let data = self.data.clone();
        let prepare = blocking::run(case.json_size() + loaded as usize, move || {
            let values = Values::load(&case, data.as_ref(), whole).map_err(cannot_read)?;
            let (args, input) = match &method {
                Method::Call(callee) => {
                    let (args, names) = Signature::of(callee).arguments(&values.input);
                    let instructions = call::instructions(callee, &[Arguments { args: &args, names }]);
                    (Some(args), instructions.map_err(internal)?.into())
                }
                _ if is_interactive => (None, Content::default()),
                _ => (None, values.input_file(true)),
            };
            let expected = match &values.expectation {
                Expectation::Value(value) => value.clone(),
                Expectation::Throws(kind) => Json::of(&json!({ "throws": kind })),
            };
            let Case { name, group, .. } = case;
            let result =
                CaseResult { index, name, group, input: values.input.json(), args, expected, ..CaseResult::default() };
            Ok((result, Arc::new(values), input))
        });
        prepare.await?
    }

    async fn run(&self, mut run: Run, input: Content, task: Task<'_>) -> Result<Runs> {
        let (executable, deadline) = (&self.executable, task.deadline);
        let (mut judgement, mut output, mut judges_outcome) = (None, None, None);
        let (mut outcome, actual) = match (&self.interactor, &self.method, input) {
            (Some(Judge { program, convention: Convention::Program(protocol) }), ..) => {
                let interaction =
                    judges::interact((program, *protocol), (executable, run), task, self.checker.is_some());
                let Interaction { submission, interactor, judgement: said, output: written } = interaction.await?;
                output = said.as_ref().filter(|said| said.failure.is_none()).map(|_| Output::Printed(written));
                (judgement, judges_outcome) = (said, Some(interactor));
                printed(submission)
            }
            _ if let Some(shared) = &self.shared => shared.lock().await.next(executable, deadline).await?,
            (_, Method::Call(_), Content::Bytes(instructions)) => call(executable, run, instructions).await?,
            (.., stdin) => {
                // Output is compared in full, however little of it the answer shows.
                run.limits.output_kept = OUTPUT_WRITTEN as usize;
                let stdin = if let Some(inputs) = &self.inputs { inputs.share(stdin).await } else { stdin };
                printed(executable.run(Run { stdin, ..run }).await?.0)
            }
        };
        let mut spent = Duration::from_millis(outcome.duration_ms);
        if let (Some(checker), Expectation::Value(_)) = (&self.checker, &task.values.expectation) {
            let output = match &actual {
                _ if self.interactor.is_some() => output,
                Actual::Returned(value) => Some(Output::Returned(value.clone())),
                Actual::Printed => Some(Output::Printed(output_of(&mut outcome))),
                _ => None,
            };
            if let Some(output) = output {
                let (said, checker) = judges::check(checker, task, output).await?;
                spent += Duration::from_millis(checker.duration_ms);
                (judgement, judges_outcome) = (Some(said), Some(checker));
            }
        }
        let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let timed_out = judges_outcome.iter().chain([&outcome]).any(|it| it.limit == Some(LimitHit::WallTime));
        Ok(Runs { outcome, actual, judgement, spent, was_cut_short: is_late && timed_out })
    }
}

pub fn out_of_time() -> Failure {
    (CaseStatus::Skipped, "Skipped, since the time that a paying client waits ran out.".into())
}

fn printed(outcome: Outcome) -> (Outcome, Actual) {
    let actual = match outcome.status {
        Status::Ok => Actual::Printed,
        status => Actual::Nothing(status, outcome.message.clone().unwrap_or_default()),
    };
    (outcome, actual)
}

/// The very bytes that the program printed.
fn output_of(outcome: &mut Outcome) -> Bytes {
    outcome.raw.bytes[0].take().unwrap_or_else(|| outcome.stdout.clone().into())
}

fn judgement_of(difference: Result<Option<String>, impl std::fmt::Display>) -> Judgement {
    let failure = difference.map_or_else(|limit| Some(too_complex(limit)), |it| Some((CaseStatus::WrongAnswer, it?)));
    Judgement { failure, fraction: None }
}

fn cannot_read(error: std::io::Error) -> crate::Error {
    internal(format!("cannot read a problem's tests: {error}"))
}
