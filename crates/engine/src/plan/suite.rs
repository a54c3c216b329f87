//! Plans `/api/test`: whether to call a function or to feed the program, and with which arguments.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tollbox_languages::{Call, Function};

use super::arguments::{self, Passing};
use super::program::Program;
use crate::analysis::{Analysis, Analyzer, Request, Subject};
use crate::answer::SHARES;
use crate::blocking;
use crate::compare::{self, Compare, Rules};
use crate::error::{Error, Result, quoted};
use crate::job::{Case, Expectation, Input, Mode, Source, Submission, Suite};
use crate::json::{Kind, Node};
use crate::limits::{ANSWER_BYTES, MAX_CASES};
use crate::registry::Target;

const MAX_METHODS: usize = 1000;

pub struct TestPlan {
    pub program: Program,
    pub method: Method,
    pub rules: Rules,
    pub checker: Option<(Program, Arc<Callee>)>,
    /// Each with how its input becomes arguments, if a function is called.
    pub cases: Vec<(Case, Option<Passing>)>,
    pub stop_on_failure: bool,
    pub shared_process: bool,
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
        Some((call, _)) if suite.shared_process && !call.shares_process => {
            return Err(Error::Invalid(format!("`sharedProcess`: {} has no such mode", target.language.name)));
        }
        Some((call, _)) => under_harness(target, call, submission)?,
        None => Program::for_contest(target, submission)?,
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
        None => (Program::for_contest(target, submission)?, Method::Feed),
        Some((call, code)) => {
            let (name, is_dynamic) = (suite.function.as_deref(), call.dynamic);
            let (cases, bytes) = (suite.cases.clone(), suite.cases.iter().map(Case::json_size).sum());
            let design = blocking::run(bytes, move || design_calls(&cases)).await?;
            let design = design.filter(|names| call.designs && name.is_none_or(|name| name == names[0]));
            let design = design.iter().flatten().map(String::as_str).collect();
            let subject = Subject::Call { name, result_from, is_dynamic, is_optional: mode.is_none(), design };
            match analyzer.analyze(Request::new(&target.language, &call.glue, "code", code, subject)?, caller).await? {
                Analysis::Call { function, glue } => {
                    let mut program = under_harness(target, call, submission)?;
                    program.folder.add_with_glue(&[(&call.code, code)], &glue)?;
                    (program, Method::Call(Arc::new(Callee { function, result_from })))
                }
                Analysis::SyntaxErrors => (Program::for_contest(target, submission)?, Method::ShowErrors),
                _ => (Program::for_contest(target, submission)?, Method::Feed),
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
    let rules = Rules { ignore_case: suite.ignore_case, ..Rules::new(suite.compare, suite.tolerance)? };
    let Suite { stop_on_failure, shared_process, .. } = *suite;
    Ok(TestPlan { program, method, rules, checker, cases, stop_on_failure, shared_process })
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

/// The class and then the methods that the cases name, if each is `[[class, method, …], [[arguments], …]]`.
fn design_calls(cases: &[Case]) -> Option<Vec<String>> {
    let length = |list: Node, kind| {
        let mut items = (list.kind() == Kind::Array).then(|| list.items())?;
        items.try_fold(0, |count, item| (item.kind() == kind).then_some(count + 1))
    };
    let (mut class, mut methods) = (None, BTreeSet::new());
    for input in cases.iter().map(|case| case.input.json()) {
        let lists = Vec::from_iter((input.node().kind() == Kind::Array).then(|| input.node().items())?.take(3));
        let [names, arguments] = lists[..] else { return None };
        let is_paired = length(names, Kind::String)? == length(arguments, Kind::Array)?;
        let mut names = names.items().filter_map(Node::as_str).map(|name| quoted(&name));
        let own_class = names.next().filter(|_| is_paired)?;
        if *class.get_or_insert_with(|| own_class.clone()) != own_class {
            return None;
        }
        while let Some(name) = names.next().filter(|_| methods.len() < MAX_METHODS) {
            methods.insert(name);
        }
    }
    Some(class.into_iter().chain(methods).collect())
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
    let subject = Subject::Call {
        name: Some("check"),
        result_from: None,
        is_dynamic: call.dynamic,
        is_optional: false,
        design: Vec::new(),
    };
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
