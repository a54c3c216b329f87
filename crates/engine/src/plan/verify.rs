//! Plans `/verify`: a caller's tests, run beside the code or joined to it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tollbox_languages::{Language, Purpose, Verify};
use tollbox_sandbox::File;

use super::joined::{self, Joined};
use super::program::Program;
use crate::analysis::{Analysis, Analyzer, MAX_SOURCE_BYTES, Request, Subject, without_bom};
use crate::blocking;
use crate::error::{Error, Result, internal};
use crate::job::{Source, Submission, Tests};
use crate::registry::Target;

const TEST_SUFFIXES: [&str; 7] = ["_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests"];
const MAX_TEST_FILES: usize = 100;
/// Each file of tests gets its own copy of the code and the other files.
const MAX_COPIED_BYTES: usize = 64 << 20;
/// Rewriting a byte of the tests takes as long as reading this many bytes of JSON.
const REWRITE_COST: usize = 16;

pub struct VerifyPlan {
    /// The request's `tests`, and then each file of tests.
    pub runs: Vec<TestRun>,
    pub fail_on_skip: bool,
}

pub struct TestRun {
    /// The name of its tests among `files`.
    pub file: Option<String>,
    pub program: Program,
    /// For the harness, as JSON.
    pub instructions: Bytes,
    /// The tests do more than import and define, so they may have checked something with no named test.
    pub acts: bool,
    /// If false, exiting with 0 is enough.
    pub must_show_end: bool,
}

pub fn validate(target: &Target, submission: &Submission, tests: &Tests) -> Result<Duration> {
    let (code, files) = (code_of(target, submission)?, test_files(&target.language, submission).count());
    let bytes = code.len() + submission.files.iter().map(|file| file.content.len()).sum::<usize>();
    if files > MAX_TEST_FILES || files * bytes > MAX_COPIED_BYTES {
        return Err(Error::TooLarge(format!(
            "`files` may hold {MAX_TEST_FILES} files of tests, and their number times the job's size may be 64 MiB"
        )));
    }
    if (tests.join || target.language.verify.is_none()) && code.len() + tests.source.len() > MAX_SOURCE_BYTES {
        return Err(Error::TooLarge("`code` and `tests` are limited to 4 MiB when they are joined".into()));
    }
    Ok(empty_program(target, submission)?.time_needed() * (1 + files as u32))
}

pub async fn plan(
    target: &Target,
    submission: &Submission,
    tests: &Tests,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<VerifyPlan> {
    let code = without_bom(code_of(target, submission)?);
    let plan_run = async |submission: &Submission, source: &str| {
        let (program, source) = (empty_program(target, submission)?, without_bom(source));
        match &target.language.verify {
            Some(verify) => under_harness(program, verify, [code, source], tests.join, analyzer, caller).await,
            None => as_one_program(program, code, source).await,
        }
    };
    let mut test_files = Vec::from_iter(test_files(&target.language, submission));
    // One that the code names is a part of the code.
    test_files.retain(|file| !code.contains(stem(file)));
    let files = test_files.iter().map(|&file| (Some(file), String::from_utf8_lossy(&file.content)));
    let mut runs = Vec::new();
    for (own, source) in [(None, tests.source.as_str().into())].into_iter().chain(files) {
        // A compiler is given every file, and each file of tests may have a `main`.
        let is_in_the_way = |file: &File| target.language.build.is_some() && !source.contains(stem(file));
        let left_out = Vec::from_iter(test_files.iter().filter(|&&file| own == Some(file) || is_in_the_way(file)));
        let mut submission = submission.clone();
        submission.files.retain(|file| left_out.iter().all(|other| other.path != file.path));
        runs.push(TestRun { file: own.map(|file| file.path.clone()), ..plan_run(&submission, &source).await? });
    }
    Ok(VerifyPlan { runs, fail_on_skip: tests.fail_on_skip })
}

fn code_of<'a>(target: &Target, submission: &'a Submission) -> Result<&'a str> {
    let Language { name, verify, assertions, .. } = &*target.language;
    match &submission.source {
        Source::Code(code) if verify.is_some() || assertions.is_some() => Ok(code),
        _ => Err(Error::Invalid(format!("`language`: /verify does not cover {name}; /api/test does, in stdin mode"))),
    }
}

/// The files that are named as test runners expect.
fn test_files<'a>(language: &'a Language, submission: &'a Submission) -> impl Iterator<Item = &'a File> {
    let is_named_so = |stem: &str| stem.starts_with("test_") || TEST_SUFFIXES.iter().any(|end| stem.ends_with(end));
    let are_found = language.verify.as_ref().is_some_and(|verify| verify.finds_test_files);
    submission.files.iter().filter(move |file| !are_found && language.is_source(&file.path) && is_named_so(stem(file)))
}

fn stem(file: &File) -> &str {
    let name = file.path.rsplit(['/', '\\']).next().unwrap_or_default();
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The program, before its code and tests are in its folder.
fn empty_program(target: &Target, submission: &Submission) -> Result<Program> {
    let language = &target.language;
    let mut program = match &language.verify {
        Some(verify) => {
            Program::under_harness(target, |it| it.verify.as_ref().map(Verify::recipe), &verify.tests, submission)?
        }
        None => Program::under_harness(target, Language::recipe_with_assertions, &language.main[0], submission)?,
    };
    program.purpose = Purpose::Verify;
    Ok(program)
}

async fn under_harness(
    mut program: Program,
    verify: &Verify,
    [code, tests]: [&str; 2],
    join: bool,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<TestRun> {
    let joined = join.then(|| [code, tests].join("\n"));
    let (code, tests, subject) = match &joined {
        Some(joined) => ("", &**joined, Subject::Joined(joined, code.len() + 1)),
        None => (code, tests, Subject::Tests(tests)),
    };
    let request = Request::new(&program.target.language, &verify.glue, "code", code, subject)?;
    let Analysis::Tests { instructions, acts, glue } = analyzer.analyze(request, caller).await? else {
        return Err(internal("the tests were not analysed as tests"));
    };
    program.folder.add_with_glue(&[(&verify.code, code), (&verify.tests, tests)], &glue)?;
    Ok(TestRun { file: None, program, instructions: instructions.into(), acts, must_show_end: true })
}

async fn as_one_program(mut program: Program, code: &str, tests: &str) -> Result<TestRun> {
    let (language, acts) = (program.target.language.clone(), !tests.trim().is_empty());
    let (code, tests) = (code.to_owned(), tests.to_owned());
    let cost = REWRITE_COST * (code.len() + tests.len());
    let join = move || language.assertions.as_ref().map(|assertions| joined::join(assertions, &code, &tests));
    let Joined { source, must_show_end } =
        blocking::run(cost, join).await?.ok_or_else(|| internal("the language has no [assertions]"))?;
    program.folder.add_source(&program.entry.clone(), &source)?;
    // A language may borrow another's harness, only to learn that its `main` returned.
    let instructions = r#"{"tests":{"functions":[]},"codeLines":0}"#.into();
    Ok(TestRun { file: None, program, instructions, acts, must_show_end })
}
