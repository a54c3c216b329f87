//! `/api/test`: decides how to run the cases, builds once, and runs each in a fresh sandbox.

use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tollbox_languages::{Call, Function, Outline};

use super::arguments::{self, Arguments};
use super::case::{Callee, Method, Runner};
use super::compare::Rules;
use super::report::SHARES;
use super::{function, harness};
use crate::error::{Error, Result};
use crate::limits::{ALL_CASES, ANSWER_BYTES, MAX_CASES};
use crate::registry::{Registry, Target};
use crate::run::Program;
use crate::{
    Case, CaseResult, CaseStatus, Checker, Compile, Input, Mode, Policy, Slot, Source, Status, Submission, Suite,
    TestReport, Verdict,
};

pub(crate) struct TestPlan {
    pub runner: Runner,
    cases: Vec<(Case, Option<Arguments>)>,
    stop_on_failure: bool,
}

impl TestPlan {
    pub fn new(registry: &Registry, target: Target, submission: Submission, suite: Suite) -> Result<Self> {
        match suite.cases.len() {
            0 => return Err(Error::Invalid("`tests` is empty; it needs at least one case".into())),
            count if count > MAX_CASES => {
                return Err(Error::TooLarge(format!("`tests` is limited to {MAX_CASES} cases")));
            }
            _ => {}
        }
        let rules = Rules::new(suite.compare, suite.tolerance)?;
        let mut arguments = Vec::new();
        let (mut program, method) = match outline_for_calling(&target, &submission, &suite)? {
            None => (Program::plain(target, submission)?, Method::Feed),
            Some(outline) => {
                match call(target.clone(), submission, &outline, suite.function.as_deref(), suite.result_from)? {
                    (program, Some(function)) => {
                        arguments = target
                            .language()
                            .call
                            .iter()
                            .flat_map(|call| arguments::read(&suite.cases, &function, call))
                            .collect();
                        (program, Method::Call(Callee { function, result_from: suite.result_from }))
                    }
                    (program, None) => (program, Method::ShowErrors),
                }
            }
        };
        program.artifact_room = ANSWER_BYTES / suite.cases.len() / SHARES;
        let checker =
            suite.checker.map(|checker| plan_checker(registry, program.target.policy, checker)).transpose()?;
        let mut arguments = arguments.into_iter();
        let cases = suite.cases.into_iter().map(|case| (case, arguments.next())).collect();
        Ok(Self { runner: Runner { program, method, rules, checker }, cases, stop_on_failure: suite.stop_on_failure })
    }

    pub async fn run(self, slot: &Slot, deadline: Option<Instant>) -> Result<TestReport> {
        let Self { mut runner, cases, stop_on_failure } = self;
        let broken = runner.build(&slot.caller).await?;
        let deadline = deadline.into_iter().fold(Instant::now() + ALL_CASES, Instant::min);
        let (total, runner, broken) = (cases.len(), &runner, broken.as_ref());
        let mut waiting = cases.into_iter().enumerate().peekable();
        let mut running = FuturesUnordered::new();
        let mut results: Vec<CaseResult> = Vec::new();
        let mut own_slot_is_free = true;
        loop {
            // Idle slots are borrowed for one case at a time, so that other callers never wait for a whole suite.
            while waiting.peek().is_some() {
                let borrowed = if own_slot_is_free || stop_on_failure { None } else { slot.borrow_idle() };
                let Some((index, (case, arguments))) = waiting.next_if(|_| own_slot_is_free || borrowed.is_some())
                else {
                    break;
                };
                own_slot_is_free = false;
                let stopped = stop_on_failure && results.last().is_some_and(|last| !last.passed);
                running.push(async move {
                    let result = runner.judge(index, case, arguments, broken, (!stopped).then_some(deadline)).await;
                    (result, borrowed.is_none())
                });
            }
            let Some((result, was_own_slot)) = running.next().await else { break };
            own_slot_is_free |= was_own_slot;
            let mut result = result?;
            result.fit(ANSWER_BYTES / total, runner.program.job_limits.output_bytes);
            results.push(result);
        }
        results.sort_by_key(|result| result.index);
        let passed = results.iter().filter(|result| result.passed).count();
        let target = &runner.program.target;
        let syntax_error = results.iter().find(|result| result.status == CaseStatus::Ran(Status::CompileError));
        let syntax_error = syntax_error.map(|result| Compile {
            stdout: String::new(),
            stderr: result.stderr.clone(),
            exit_code: 1,
            duration_ms: result.duration_ms,
        });
        Ok(TestReport {
            verdict: Verdict::of(passed == total),
            total,
            passed,
            failed: total - passed,
            language: target.language().name.clone(),
            version: target.version(),
            mode: if matches!(runner.method, Method::Feed) { Mode::Stdin } else { Mode::Function },
            function: if let Method::Call(callee) = &runner.method { Some(callee.function.name.clone()) } else { None },
            results,
            compile: broken.and_then(|broken| broken.compile.clone()).or(syntax_error).or(runner.program.compile()),
        })
    }
}

/// The code's outline if a function is to be called, and `None` if the program is to be fed.
fn outline_for_calling(target: &Target, submission: &Submission, suite: &Suite) -> Result<Option<Outline>> {
    let any = |test: fn(&Input) -> bool| suite.cases.iter().any(|case| test(&case.input));
    let mode = suite.mode.or(match () {
        () if suite.function.is_some() || any(|input| matches!(input, Input::Args(_))) => Some(Mode::Function),
        () if any(|input| matches!(input, Input::Value(value) if !matches!(value, Value::String(_) | Value::Null))) => {
            Some(Mode::Function)
        }
        () if any(|input| matches!(input, Input::Stdin(_))) => Some(Mode::Stdin),
        () => None,
    });
    let language = target.language();
    match (mode, &language.call, &submission.source) {
        (Some(Mode::Stdin), ..) => Ok(None),
        (_, Some(_), Source::Code(code)) => {
            let outline = harness::outline(language, "code", code)?;
            Ok(Some(outline).filter(|outline| mode.is_some() || !(outline.acts || outline.functions.is_empty())))
        }
        (None, ..) => Ok(None),
        (Some(Mode::Function), ..) => Err(Error::Invalid(format!(
            "`mode`: {} has no function mode; give each case a string as `stdin`, and the output as `expected`",
            language.name
        ))),
    }
}

/// The program that calls the chosen function or, if syntax errors hide it, the plain one that will show them.
fn call(
    target: Target,
    mut submission: Submission,
    outline: &Outline,
    wanted: Option<&str>,
    result_from: Option<usize>,
) -> Result<(Program, Option<Function>)> {
    let language = target.language();
    let (Some(call), Source::Code(code)) = (&language.call, &submission.source) else {
        return Err(Error::Invalid(format!("`language`: {} has no function mode", language.name)));
    };
    let Some(function) = function::choose(outline, code, wanted, call.dynamic)? else {
        return Ok((Program::plain(target, submission)?, None));
    };
    let count = function.parameters.len();
    if result_from.is_some_and(|index| index >= count) && !function.parameters.iter().any(|parameter| parameter.rest) {
        return Err(Error::Invalid(format!(
            "`resultFrom` counts from 0, and `{}` has {count} parameters",
            function.name
        )));
    }
    let context = || Ok(minijinja::context! { function, result_from, code => harness::described(outline, code) });
    let folder =
        harness::lay_out(language, std::mem::take(&mut submission.files), &[(&call.code, code)], &call.glue, context)?;
    let entry = call.code.clone();
    let program = Program::new(target, |language| language.call.as_ref().map(Call::recipe), folder, entry, submission)?;
    Ok((program, Some(function)))
}

fn plan_checker(registry: &Registry, policy: Policy, Checker { language, code }: Checker) -> Result<(Program, Callee)> {
    let wrong = || {
        Error::Invalid(
            "`checker.code` must define check(input, expected, actual), in a language with function mode".into(),
        )
    };
    let target = registry.choose(&language, "", policy)?;
    target.language().call.as_ref().ok_or_else(wrong)?;
    let outline = harness::outline(target.language(), "checker.code", &code)?;
    let submission = Submission { source: Source::Code(code), ..Submission::default() };
    match call(target, submission, &outline, Some("check"), None) {
        Ok((program, Some(function))) => Ok((program, Callee { function, result_from: None })),
        Ok((_, None)) | Err(Error::Invalid(_)) => Err(wrong()),
        Err(other) => Err(other),
    }
}
