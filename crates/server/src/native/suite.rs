//! The body of `/api/test`. A stored problem has the same fields, less the submission's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tollbox_engine::{
    Aggregate, Checker, Compare, Engine, Group, Job, Json, MAX_STORED_CASES, Mode, Protocol, RequestedLimits, Source,
    Suite, Task,
};

use super::cases::WireCase;
use super::requests::{Options, WireFile, any_case, decode_files, given, required};
use crate::http::{ApiError, Text};
use crate::problems::{self, Named, Problem};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestRequest {
    /// The source code; without it, the program is in `files`.
    code: Option<String>,
    /// Among `files`.
    entrypoint: Option<String>,
    /// The cases, each `{input, expected}`.
    tests: Option<Vec<WireCase>>,
    /// A stored problem's id, in place of `tests`.
    #[schemars(with = "Option<String>")]
    problem: Option<Json>,
    /// The function to call, if the code has several.
    function: Option<String>,
    #[serde(default, deserialize_with = "any_case")]
    mode: Option<Mode>,
    /// Judge this argument after the call, for work done in place.
    result_from: Option<usize>,
    #[serde(default, deserialize_with = "any_case")]
    compare: Option<Compare>,
    /// For floats, relative or absolute; 1e-9 by default.
    tolerance: Option<f64>,
    ignore_case: Option<bool>,
    /// Compare output as Kattis's default validator.
    validator_flags: Option<Vec<Text>>,
    /// A program, or with no `protocol` code that defines `check(input, expected, actual)`.
    checker: Option<WireJudge>,
    /// A program that talks with the submission, and alone sees the input.
    interactor: Option<WireJudge>,
    /// What each group of cases is worth.
    groups: Option<BTreeMap<String, WireGroup>>,
    /// Multiplies the time limits, by language.
    time_multipliers: Option<BTreeMap<String, f64>>,
    #[serde(default, deserialize_with = "any_case")]
    detail: Option<Detail>,
    stop_on_failure: Option<bool>,
    /// Call the function for all cases in one process, in order.
    shared_process: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct WireJudge {
    language: String,
    code: String,
    #[serde(default, deserialize_with = "any_case")]
    protocol: Option<Protocol>,
    /// Such as testlib.h.
    files: Option<Vec<WireFile>>,
    /// They follow the protocol's own arguments.
    args: Option<Vec<Text>>,
}

#[derive(Deserialize, JsonSchema)]
struct WireGroup {
    score: f64,
    #[serde(default, deserialize_with = "any_case")]
    aggregate: Option<Aggregate>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Detail {
    Full,
    Summary,
}

impl TestRequest {
    /// Also returns the stored problem that it names, and adds to `warnings`.
    pub fn into_job<'a>(
        mut self,
        mut options: Options,
        engine: &Engine,
        named: &'a Named,
        warnings: &mut Vec<String>,
    ) -> Result<(Job, Option<&'a Problem>), ApiError> {
        let source = match (self.code.take(), options.has_files()) {
            (None, true) => Source::Files { entrypoint: self.entrypoint.take() },
            (code, _) => Source::Code(required(code, "code", "the source code, as a string")?),
        };
        let mut id = given(self.problem.take().map(|it| it.node().as_str().unwrap_or(it.text().into()).into()));
        // A data set's row may come with a `problem` of its own, such as a title.
        if id.take_if(|id| self.tests.is_some() && !named.contains_key(id)).is_some() {
            warnings.push("`problem` is no stored problem's id, and was ignored.".into());
        }
        let Some(id) = id else {
            return Ok((options.job(source, Task::Test(self.into_suite(engine)?.into()))?, None));
        };
        let problem = named.get(&id).ok_or_else(|| problems::not_found(&id))?;
        options.limits = Some(limits_under(problem, &options.limits.unwrap_or_default(), warnings));
        Ok((options.job(source, Task::Test(self.onto(problem)?.into()))?, Some(problem)))
    }

    pub fn into_problem(self, engine: &Engine) -> Result<Suite, ApiError> {
        match [("code", self.code.is_some()), ("problem", self.problem.is_some())]
            .into_iter()
            .find(|(_, is_given)| *is_given)
        {
            Some((field, _)) => Err(ApiError::invalid(format!("`{field}` belongs to a submission, not to a problem"))),
            None => self.into_suite(engine),
        }
    }

    fn into_suite(self, engine: &Engine) -> Result<Suite, ApiError> {
        let is_judged = self.checker.is_some() || self.interactor.is_some();
        let cases = required(self.tests, "tests", "a list of {input, expected}")?.into_iter().enumerate();
        // One case too many is enough for the engine to refuse them.
        let cases = cases.take(MAX_STORED_CASES + 1);
        let group =
            |(name, WireGroup { score, aggregate })| (name, Group { score, aggregate: aggregate.unwrap_or_default() });
        let multiplier = |(language, factor): (String, f64)| {
            let unknown = |error| ApiError::invalid(format!("`timeMultipliers`: {error}"));
            Ok::<_, ApiError>((engine.definition(&language).map_err(unknown)?.name.clone(), factor))
        };
        Ok(Suite {
            cases: cases.map(|(index, case)| case.into_case(index, is_judged)).collect::<Result<_, _>>()?,
            mode: self.mode,
            function: given(self.function),
            result_from: self.result_from,
            compare: self.compare,
            tolerance: self.tolerance,
            checker: self.checker.map(|judge| judge.decode("checker.")).transpose()?,
            stop_on_failure: self.stop_on_failure.unwrap_or(false),
            ignore_case: self.ignore_case.unwrap_or(false),
            shared_process: self.shared_process.unwrap_or(false),
            validator_flags: self.validator_flags.map(|flags| flags.into_iter().map(|Text(flag)| flag).collect()),
            interactor: self.interactor.map(|judge| judge.decode("interactor.")).transpose()?,
            groups: self.groups.into_iter().flatten().map(group).collect(),
            time_multipliers: self.time_multipliers.into_iter().flatten().map(multiplier).collect::<Result<_, _>>()?,
            is_summary: self.detail == Some(Detail::Summary),
            data: None,
            is_secret: false,
        })
    }

    /// The problem's suite, with the fields that a submission may set.
    fn onto(self, problem: &Problem) -> Result<Suite, ApiError> {
        let fixed = [
            ("tests", self.tests.is_some_and(|tests| !tests.is_empty())),
            ("resultFrom", self.result_from.is_some()),
            ("compare", self.compare.is_some()),
            ("tolerance", self.tolerance.is_some()),
            ("ignoreCase", self.ignore_case == Some(true)),
            ("validatorFlags", self.validator_flags.is_some()),
            ("checker", self.checker.is_some()),
            ("interactor", self.interactor.is_some()),
            ("groups", self.groups.is_some()),
            ("timeMultipliers", self.time_multipliers.is_some()),
            ("sharedProcess", self.shared_process == Some(true)),
        ];
        if let Some((field, _)) = fixed.into_iter().find(|(_, is_given)| *is_given) {
            return Err(ApiError::invalid(format!("`{field}` cannot be sent with `problem`, which has its own")));
        }
        let suite = problem.manifest.suite.clone();
        let may_show_all = problem.is_owned || !suite.is_summary;
        Ok(Suite {
            mode: suite.mode.or(self.mode),
            function: given(self.function).or(suite.function),
            stop_on_failure: self.stop_on_failure.unwrap_or(suite.stop_on_failure),
            is_summary: self.detail.filter(|_| may_show_all).map_or(suite.is_summary, |it| it == Detail::Summary),
            is_secret: !problem.is_owned,
            ..suite
        })
    }
}

/// Only its owner can change the limits that a problem sets.
fn limits_under(problem: &Problem, asked: &RequestedLimits, warnings: &mut Vec<String>) -> RequestedLimits {
    let (as_asked, as_stored) = (asked.or(&problem.manifest.limits), problem.manifest.limits.or(asked));
    if problem.is_owned {
        return as_asked;
    }
    warnings.extend((as_asked != as_stored).then(|| "The problem's own `limits` were used in place of yours.".into()));
    as_stored
}

impl WireJudge {
    fn decode(self, parent: &str) -> Result<Checker, ApiError> {
        let Self { language, code, protocol, files, args } = self;
        let args = args.into_iter().flatten().map(|Text(argument)| argument).collect();
        Ok(Checker { language, code, protocol, files: decode_files(files, parent)?, args })
    }
}
