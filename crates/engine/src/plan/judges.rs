//! Plans a job's checker and its interactor.

use std::sync::Arc;

use super::program::Program;
use super::suite::{Callee, under_harness};
use crate::analysis::{Analysis, Analyzer, Request, Subject};
use crate::error::{Error, Result};
use crate::job::{Source, Submission};
use crate::protocol::{self, Role};
use crate::registry::Target;
use crate::suite::{Checker, Protocol};

/// A program that judges, and how it is spoken to.
pub struct Judge<P = Program> {
    pub program: P,
    pub convention: Convention,
}

#[derive(Clone)]
pub enum Convention {
    /// It defines `check`.
    Function(Arc<Callee>),
    Program(Protocol),
}

/// Makes the cheap checks. A `check` function is not yet in the folder.
pub fn program(role: Role, target: &Target, judge: &Checker) -> Result<Program> {
    let mut submission = Submission { files: judge.files.clone(), ..Submission::default() };
    let program = match (judge.protocol, role) {
        (Some(protocol), _) => {
            submission.source = Source::Code(judge.code.clone());
            submission.args = protocol::arguments(protocol).map(String::from).into();
            submission.args.extend_from_slice(&judge.args);
            Program::for_contest(target, &submission)
        }
        (None, Role::Checker) => {
            under_harness(target, target.language.call.as_ref().ok_or_else(invalid_checker)?, &submission)
        }
        (None, Role::Interactor) => Err(Error::Invalid("`protocol` is missing; it is testlib or kattis".into())),
    };
    program.map_err(|error| error.within(role.name()))
}

pub async fn plan(
    role: Role,
    target: &Target,
    judge: &Checker,
    analyzer: &Arc<Analyzer>,
    caller: &str,
) -> Result<Judge> {
    let mut program = program(role, target, judge)?;
    if let Some(protocol) = judge.protocol {
        return Ok(Judge { program, convention: Convention::Program(protocol) });
    }
    let (call, code) = (target.language.call.as_ref().ok_or_else(invalid_checker)?, &*judge.code);
    let subject = Subject::Call {
        name: Some("check"),
        result_from: None,
        is_dynamic: call.dynamic,
        is_optional: false,
        design: Vec::new(),
    };
    match analyzer.analyze(Request::new(&target.language, &call.glue, "checker.code", code, subject)?, caller).await {
        Ok(Analysis::Call { function, glue }) => {
            program.folder.add_with_glue(&[(&call.code, code)], &glue)?;
            let callee = Callee { function, result_from: None, list_depth: 0 };
            Ok(Judge { program, convention: Convention::Function(callee.into()) })
        }
        Ok(_) | Err(Error::Invalid(_)) => Err(invalid_checker()),
        Err(other) => Err(other),
    }
}

fn invalid_checker() -> Error {
    Error::Invalid(
        "`checker.code` must define check(input, expected, actual), in a language with function mode; a whole program \
         needs `checker.protocol`, testlib or kattis"
            .into(),
    )
}
