//! Plans `/api/test`: whether to call a function or to feed the program, and with which arguments.

use std::sync::Arc;
use std::time::Duration;

use tollbox_languages::{Call, Function};

use super::arguments::{self, Passing};
use super::program::Program;
use crate::analysis::{Analysis, Analyzer, Request, Subject};
use crate::answer::SHARES;
use crate::blocking;
use crate::compare::{self, Compare, Rules};
use crate::error::{Error, Result};
use crate::job::{Case, Expectation, Input, Mode, Source, Submission, Suite};
use crate::json::Kind;
use crate::limits::{ANSWER_BYTES, MAX_CASES};
use crate::registry::Target;

pub struct TestPlan {
    pub program: Program,
    pub method: Method,
    pub rules: Rules,
    pub checker: Option<(Program, Arc<Callee>)>,
    /// Each with how its input becomes arguments, if a function is called.
    pub cases: Vec<(Case, Option<Passing>)>,
    pub stop_on_failure: bool,
}

#[derive(Clone)]
pub enum Method {
    Feed,
    Call(Arc<Callee>),
    /// The code does not parse, so it is only run to get its language's own error message.
    ShowErrors,
}

pub struct Callee {
    pub function: Function,
    pub result_from: Option<usize>,
}

pub fn validate(target: &Target, checker: Option<&Target>, submission: &Submission, suite: &Suite) -> Result<Duration> {
    match suite.cases.len() {
        0 => return Err(Error::Invalid("`tests` is empty; it needs at least one case".into())),
        1..=MAX_CASES => {}
        _ => return Err(Error::TooLarge(format!("`tests` is limited to {MAX_CASES} cases"))),
    }
    Rules::new(suite.compare, suite.tolerance)?;
    let program = match callable(target, submission, mode(suite))? {
        Some((call, _)) => under_harness(target, call, submission)?,
        None => Program::plain(target, submission)?,
    };
    let checker_build = match checker {
        Some(target) => {
            let call = target.language.call.as_ref().ok_or_else(invalid_checker)?;
            under_harness(target, call, &Submission::default())?.build_time()
        }
        None => Duration::ZERO,
    };
    Ok(program.time_needed() + checker_build)
}

pub async fn plan(
    target: &Target,
    checker: Option<&Target>,
    submission: &Submission,
    suite: &Suite,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<TestPlan> {
    let (mode, result_from) = (mode(suite), suite.result_from);
    let (mut program, method) = match callable(target, submission, mode)? {
        None => (Program::plain(target, submission)?, Method::Feed),
        Some((call, code)) => {
            let (name, is_dynamic) = (suite.function.as_deref(), call.dynamic);
            let subject = Subject::Call { name, result_from, is_dynamic, is_optional: mode.is_none() };
            match analyzer.analyze(Request::new(&target.language, &call.glue, "code", code, subject)?, caller).await? {
                Analysis::Call { function, glue } => {
                    let mut program = under_harness(target, call, submission)?;
                    program.folder.add_with_glue(&[(&call.code, code)], &glue)?;
                    (program, Method::Call(Arc::new(Callee { function, result_from })))
                }
                Analysis::SyntaxErrors => (Program::plain(target, submission)?, Method::ShowErrors),
                _ => (Program::plain(target, submission)?, Method::Feed),
            }
        }
    };
    program.artifact_room = ANSWER_BYTES / suite.cases.len() / SHARES;
    let checker = match checker.zip(suite.checker.as_ref()) {
        Some((target, checker)) => Some(plan_checker(target, &checker.code, analyzer, caller).await?),
        None => None,
    };
    let is_sorted = suite.compare == Some(Compare::Unordered) && checker.is_none();
    let cases = plan_cases(target, suite.cases.clone(), method.clone(), is_sorted).await?;
    let rules = Rules::new(suite.compare, suite.tolerance)?;
    Ok(TestPlan { program, method, rules, checker, cases, stop_on_failure: suite.stop_on_failure })
}

/// The mode that the request names or implies. With `None`, the code decides.
fn mode(suite: &Suite) -> Option<Mode> {
    let any = |test: fn(&Input) -> bool| suite.cases.iter().any(|case| test(&case.input));
    suite.mode.or(match () {
        () if suite.function.is_some() || any(|input| matches!(input, Input::Args(_))) => Some(Mode::Function),
        () if any(
            |input| matches!(input, Input::Value(it) if !matches!(it.node().kind(), Kind::String | Kind::Null)),
        ) =>
        {
            Some(Mode::Function)
        }
        () if any(|input| matches!(input, Input::Stdin(_))) => Some(Mode::Stdin),
        () => None,
    })
}

/// The language's way to call a function, and the code, unless the program is surely to be fed.
fn callable<'a>(
    target: &'a Target,
    submission: &'a Submission,
    mode: Option<Mode>,
) -> Result<Option<(&'a Call, &'a str)>> {
    match (mode, &target.language.call, &submission.source) {
        (Some(Mode::Stdin), ..) => Ok(None),
        (_, Some(call), Source::Code(code)) => Ok(Some((call, code))),
        (None, ..) => Ok(None),
        (Some(Mode::Function), ..) => Err(Error::Invalid(format!(
            "`mode`: {} has no function mode; give each case a string as `stdin`, and the output as `expected`",
            target.language.name
        ))),
    }
}

fn under_harness(target: &Target, call: &Call, submission: &Submission) -> Result<Program> {
    Program::under_harness(target, |language| language.call.as_ref().map(Call::recipe), &call.code, submission)
}

async fn plan_cases(
    target: &Target,
    cases: Vec<Case>,
    method: Method,
    is_sorted: bool,
) -> Result<Vec<(Case, Option<Passing>)>> {
    let language = target.language.clone();
    blocking::run(cases.iter().map(Case::json_size).sum(), move || {
        for (index, case) in cases.iter().enumerate().filter(|_| is_sorted) {
            let Expectation::Value(expected) = &case.expectation else { continue };
            let checked = match method {
                Method::Feed => compare::check_lines(&compare::as_text(expected.node())),
                _ => compare::check_sortable(expected.node()).map(drop),
            };
            checked.map_err(|limit| Error::TooLarge(format!("`tests[{index}].expected`: {limit}")))?;
        }
        let mut passings = match (&method, &language.call) {
            (Method::Call(callee), Some(call)) => arguments::read(&cases, &callee.function, call).into_iter(),
            _ => Vec::new().into_iter(),
        };
        Ok(cases.into_iter().map(|case| (case, passings.next())).collect())
    })
    .await?
}

async fn plan_checker(
    target: &Target,
    code: &str,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<(Program, Arc<Callee>)> {
    let call = target.language.call.as_ref().ok_or_else(invalid_checker)?;
    let subject =
        Subject::Call { name: Some("check"), result_from: None, is_dynamic: call.dynamic, is_optional: false };
    match analyzer.analyze(Request::new(&target.language, &call.glue, "checker.code", code, subject)?, caller).await {
        Ok(Analysis::Call { function, glue }) => {
            let mut program = under_harness(target, call, &Submission::default())?;
            program.folder.add_with_glue(&[(&call.code, code)], &glue)?;
            Ok((program, Arc::new(Callee { function, result_from: None })))
        }
        Ok(_) | Err(Error::Invalid(_)) => Err(invalid_checker()),
        Err(other) => Err(other),
    }
}

fn invalid_checker() -> Error {
    Error::Invalid("`checker.code` must define check(input, expected, actual), in a language with function mode".into())
}
