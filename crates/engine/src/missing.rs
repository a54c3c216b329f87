//! Tells a caller whose code lacks a library which environment has it.

use crate::answer::{Answer, Outcome, Verification};
use crate::error::quoted;
use crate::registry::Registry;

/// A runtime's last words are searched, and a compiler's first.
const SEARCHED_BYTES: usize = 8 << 10;

/// `environment` is the one that the job ran in.
pub fn explain(answer: &mut Answer, registry: &Registry, environment: Option<&str>) {
    if answer.is_success() {
        return;
    }
    let hint = |language: &str, texts: &[&str]| {
        let language = registry.definition(language).ok()?;
        let library = texts.iter().flat_map(|text| ends(text)).find_map(|text| language.missing_library(text))?;
        match registry.environment_with(&language.name, library, environment) {
            Some(other) => Some(format!(" The environment `{other}` has `{library}`; set `environment` to it.")),
            None => Some(format!(
                " `{}` is neither among the files nor in the environment `{}`.",
                quoted(library),
                environment?
            )),
        }
    };
    match answer {
        Answer::Ran(Outcome { language, stderr, message, .. }) => append(message, hint(language, &[stderr])),
        Answer::Verified(Verification {
            reason, outcome: Outcome { language, stdout, stderr, message, .. }, ..
        }) => {
            let hint = hint(language, &[reason, stderr, stdout]);
            reason.extend(hint.clone());
            append(message, hint);
        }
        Answer::Tested(report) => {
            let compiled = report.compile.as_ref().map_or("", |compile| &compile.stderr);
            if let Some(case) = report.results.iter_mut().find(|case| !case.passed) {
                append(&mut case.message, hint(&report.language, &[&case.stderr, compiled]));
            }
        }
    }
}

fn ends(text: &str) -> [&str; 2] {
    let last = text.ceil_char_boundary(text.len().saturating_sub(SEARCHED_BYTES));
    [&text[last..], &text[..text.floor_char_boundary(SEARCHED_BYTES.min(last))]]
}

fn append(message: &mut Option<String>, hint: Option<String>) {
    message.iter_mut().for_each(|message| message.extend(hint.clone()));
}
