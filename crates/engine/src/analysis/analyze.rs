//! The work of a helper process.

use minijinja::context;
use tollbox_languages::{Outline, Outliner};

use super::function;
use super::message::{Analysis, Refusal, Request, Response, Subject};
use crate::error::quoted;

pub fn analyze(outliner: &mut Outliner, request: &Request) -> Response {
    let code = without_bom(request.code);
    let outline = outline_of(outliner, code, 0)?;
    match request.subject {
        Subject::Tests(tests) => analyze_tests(outliner, request, &outline, without_bom(tests), 0),
        Subject::Joined(source, start) => analyze_tests(outliner, request, &outline, source, start),
        Subject::Call { ref design, .. } if let Some(function) = function::design(&outline, design) => {
            let glue = render(request, || context! { function, result_from => (), code => described(&outline, code) })?;
            Ok(Analysis::Call { function, glue })
        }
        Subject::Call { is_optional: true, .. } if outline.acts || outline.functions.is_empty() => {
            Ok(Analysis::WholeProgram)
        }
        Subject::Call { name, result_from, is_dynamic, .. } => {
            let Some(function) = function::choose(&outline, code, name, is_dynamic)? else {
                return Ok(Analysis::SyntaxErrors);
            };
            let (name, count) = (quoted(&function.name), function.parameters.len());
            if result_from.is_some_and(|index| index >= count) && !function.parameters.iter().any(|it| it.rest) {
                return Err(Refusal::Invalid(format!(
                    "`resultFrom` counts from 0, and `{name}` has {count} parameters"
                )));
            }
            let glue = render(request, || context! { function, result_from, code => described(&outline, code) })?;
            Ok(Analysis::Call { function, glue })
        }
    }
}

/// The tests begin at the byte `start` of `source`.
fn analyze_tests(outliner: &mut Outliner, request: &Request, code: &Outline, source: &str, start: usize) -> Response {
    let tests = outline_of(outliner, source, start)?;
    let (joined_code, text) = source.split_at(start);
    let code_lines = joined_code.lines().count();
    let instructions = serde_json::to_string(&tests).map_err(internal)?;
    let instructions = format!(r#"{{"tests":{instructions},"codeLines":{code_lines}}}"#);
    let context = || {
        let (code, tests) = (described(code, without_bom(request.code)), described(&tests, text));
        context! { code, tests, joined_code, code_lines }
    };
    Ok(Analysis::Tests { instructions, acts: tests.acts, glue: render(request, context)? })
}

fn outline_of(outliner: &mut Outliner, source: &str, start: usize) -> Result<Outline, Refusal> {
    outliner.outline(source, start).map_err(|limit| Refusal::TooLarge(limit.to_string()))
}

/// Templates see what the parser found, and never a case's values.
fn render(request: &Request, context: impl FnOnce() -> minijinja::Value) -> Result<Vec<(String, String)>, Refusal> {
    if request.templates.is_empty() {
        return Ok(Vec::new());
    }
    let (jinja, context) = (minijinja::Environment::new(), context());
    let render =
        |&(name, template): &(&str, &str)| Ok((name.into(), jinja.render_str(template, &context).map_err(internal)?));
    request.templates.iter().map(render).collect()
}

/// A source file as glue sees it.
fn described(outline: &Outline, text: &str) -> minijinja::Value {
    context! { text, ..minijinja::Value::from_serialize(outline) }
}

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn internal(cause: impl std::fmt::Display) -> Refusal {
    Refusal::Internal(cause.to_string())
}
