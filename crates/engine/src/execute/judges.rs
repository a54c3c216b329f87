//! Runs a case's checker or its interactor, in a sandbox of its own.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tollbox_sandbox::{Content, Ending, Exit, File, Wanted};

use super::call::{self, Arguments, call};
use super::executable::{Executable, Run};
use super::grade::{Failure, objection, too_complex};
use super::values::Values;
use crate::answer::{Outcome, Status, json_size};
use crate::error::Result;
use crate::json::Json;
use crate::limits::OUTPUT_WRITTEN;
use crate::plan::{Callee, Convention, Judge};
use crate::protocol::{self, ANSWER, INPUT, Judgement, OUTPUT, Role};
use crate::suite::{Expectation, Protocol};
use crate::{blocking, compare};

/// The most output that a `check` function is given, as JSON.
const MAX_CHECKED_BYTES: usize = 32 << 20;
/// Tells a runtime to buffer as it would anywhere, though output may then be lost.
const INTERACTIVE: &str = "/tmp/.tollbox/interactive";
/// How much of a judge's own output is kept.
const MESSAGE_BYTES: usize = 64 << 10;

/// One case, as its judge is given it.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub values: &'a Arc<Values>,
    pub is_fed: bool,
    pub worth: f64,
    pub is_secret: bool,
    pub deadline: Option<Instant>,
}

/// What is to be checked.
pub enum Output {
    Printed(Bytes),
    Returned(Json),
}

pub struct Interaction {
    pub submission: Outcome,
    pub interactor: Outcome,
    /// `None` if the submission's own failure is the verdict.
    pub judgement: Option<Judgement>,
    /// What a testlib interactor wrote for the checker.
    pub output: Bytes,
}

/// Returns the judgement, and the checker's own outcome.
pub async fn check(checker: &Judge<Executable>, task: Task<'_>, output: Output) -> Result<(Judgement, Outcome)> {
    let (Judge { program, convention }, values) = (checker, task.values.clone());
    let size = values.size() + output.size();
    match convention.clone() {
        Convention::Function(callee) => {
            let (failure, outcome) = match blocking::run(size, move || instructions(&callee, &values, output)).await? {
                Ok(instructions) => {
                    let (outcome, verdict) =
                        call(program, program.default_run().until(task.deadline), instructions).await?;
                    (objection(verdict), outcome)
                }
                Err(failure) => (Some(failure), Outcome::default()),
            };
            Ok((Judgement { failure, fraction: None }, outcome))
        }
        Convention::Program(protocol) => {
            let output: Content = match blocking::run(size, || output.into_file()).await? {
                Ok(output) => output,
                Err(failure) => return Ok((Judgement { failure: Some(failure), fraction: None }, Outcome::default())),
            };
            let mut run = run_of(program, task).await?;
            match protocol {
                Protocol::Testlib => run.large_files.push((OUTPUT.into(), output)),
                Protocol::Kattis => run.stdin = output,
            }
            let (outcome, feedback) = program.run(run.until(task.deadline)).await?;
            Ok((
                protocol::judgement((protocol, Role::Checker), &outcome, &feedback.files, task.worth, task.is_secret),
                outcome,
            ))
        }
    }
}

/// Who is at fault follows Kattis's rules. An interactor's own failure always stands, and its rejection does if it came
/// first. Otherwise the submission's failure stands, and then the interactor's word.
pub async fn interact(
    interactor: (&Executable, Protocol),
    mut submission: (&Executable, Run),
    task: Task<'_>,
    has_checker: bool,
) -> Result<Interaction> {
    let (program, protocol) = interactor;
    let mut run = run_of(program, task).await?;
    // It spends the submission's time waiting, and must outlast it.
    run.limits.wall_time += submission.1.limits.wall_time;
    run.limits.cpu_time += submission.1.limits.wall_time;
    for run in [&mut run, &mut submission.1] {
        run.files.push(File::new(INTERACTIVE, ""));
    }
    if has_checker {
        run.collect = Wanted::new(vec![OUTPUT.into()], OUTPUT_WRITTEN);
    }
    let rejects = |exit: &Exit| !matches!(exit.ending, Ending::Code(code) if protocol::accepts(protocol, code));
    let ([(interactor, mut files), (submission, _)], was_stopped) =
        Executable::run_pair([(program, run.until(task.deadline)), submission], rejects).await?;

    let mut judgement =
        protocol::judgement((protocol, Role::Interactor), &interactor, &files.files, task.worth, task.is_secret);
    if has_checker && files.is_partial {
        judgement.failure = judgement.failure.or(Some(too_complex("a checker takes 64 MiB at most")));
    }
    // A submission that was being stopped at a limit may have said something more, such as what it had not flushed.
    let came_first = was_stopped && submission.limit.is_none();
    let stands = came_first || judgement.is_judges_fault() || submission.status == Status::Ok;
    let output = files.files.pop().map(|file| file.content).unwrap_or_default();
    Ok(Interaction { submission, interactor, judgement: stands.then_some(judgement), output })
}

async fn run_of(judge: &Executable, Task { values, is_fed, .. }: Task<'_>) -> Result<Run> {
    let (values, size) = (values.clone(), values.size());
    let files = move || vec![(INPUT.into(), values.input_file(is_fed)), (ANSWER.into(), values.expected_file(is_fed))];
    let (folder_marker, collect) = protocol::feedback();
    let large_files = blocking::run(size, files).await?;
    let mut run = Run { files: vec![folder_marker], large_files, collect, ..judge.default_run() };
    run.limits.output_kept = MESSAGE_BYTES;
    Ok(run)
}

fn instructions(callee: &Callee, values: &Values, output: Output) -> Result<Bytes, Failure> {
    let Expectation::Value(expected) = &values.expectation else { return Err(too_complex("nothing is expected")) };
    let actual = match output {
        Output::Returned(value) => compare::plain(&value).map_err(too_complex)?,
        Output::Printed(bytes) => match String::from_utf8_lossy(&bytes) {
            text if json_size(&text) > MAX_CHECKED_BYTES => {
                return Err(too_complex("a checker takes 32 MiB as JSON at most"));
            }
            text => Json::of(&text),
        },
    };
    call::instructions(callee, &[Arguments { args: (values.input.json(), expected, actual), names: None }])
        .map_err(too_complex)
}

impl Output {
    fn size(&self) -> usize {
        match self {
            Self::Printed(bytes) => bytes.len(),
            Self::Returned(value) => value.text().len(),
        }
    }

    fn into_file(self) -> Result<Content, Failure> {
        match self {
            Self::Printed(bytes) => Ok(bytes.into()),
            Self::Returned(value) => Ok(compare::plain(&value).map_err(too_complex)?.text().to_owned().into()),
        }
    }
}
