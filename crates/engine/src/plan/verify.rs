//! Plans `/verify`: a caller's tests, run beside the code.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tollbox_languages::Verify;

use super::program::Program;
use crate::analysis::{Analysis, Analyzer, Request, Subject};
use crate::error::{Error, Result, internal};
use crate::job::{Source, Submission};
use crate::registry::Target;

pub struct VerifyPlan {
    pub program: Program,
    /// For the harness, as JSON.
    pub instructions: Bytes,
    /// The tests do more than import and define, so they may have checked something with no named test.
    pub acts: bool,
}

pub fn validate(target: &Target, submission: &Submission) -> Result<Duration> {
    Ok(parts(target, submission)?.0.time_needed())
}

pub async fn plan(
    target: &Target,
    submission: &Submission,
    tests: &str,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<VerifyPlan> {
    let (mut program, verify, code) = parts(target, submission)?;
    let request = Request::new(&target.language, &verify.glue, "code", code, Subject::Tests(tests))?;
    let Analysis::Tests { instructions, acts, glue } = analyzer.analyze(request, caller).await? else {
        return Err(internal("the tests were not analysed as tests"));
    };
    program.folder.add_with_glue(&[(&verify.code, code), (&verify.tests, tests)], &glue)?;
    Ok(VerifyPlan { program, instructions: instructions.into(), acts })
}

fn parts<'a>(target: &'a Target, submission: &'a Submission) -> Result<(Program, &'a Verify, &'a str)> {
    let (Some(verify), Source::Code(code)) = (&target.language.verify, &submission.source) else {
        let name = &target.language.name;
        return Err(Error::Invalid(format!(
            "`language`: /verify does not cover {name}; /api/test does, in stdin mode"
        )));
    };
    let program =
        Program::under_harness(target, |it| it.verify.as_ref().map(Verify::recipe), &verify.tests, submission)?;
    Ok((program, verify, code))
}
