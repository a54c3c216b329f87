//! What a source file defines, found by a real parser before any of it runs.
//!
//! A language names a tree-sitter grammar and a query; `docs/languages.md` lists the query's captures.

mod captures;
mod grammars;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tree_sitter::{ParseOptions, Parser, Query};

use crate::{Language, Pattern};

/// Far beyond what source code needs. Parsing takes some fifty times its input in memory.
const LARGEST_SOURCE: usize = 4 << 20;
const LONGEST_PARSE: Duration = Duration::from_secs(10);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Syntax {
    grammar: String,
    /// Support files, read as one query.
    queries: Vec<String>,
    /// Finds a parameter's `name` and `type` in a comment, for code that declares types no other way.
    documented_parameter: Option<Pattern>,
    documented_result: Option<Pattern>,
    #[serde(skip)]
    compiled: OnceLock<Result<(tree_sitter::Language, Query), String>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Outline {
    /// Top-level functions and methods, but not those nested in a function.
    pub functions: Vec<Function>,
    pub classes: Vec<String>,
    /// The top level does more than import and define.
    pub acts: bool,
    pub has_errors: bool,
    /// The text of each capture named `note.…`, for glue and harnesses.
    pub notes: std::collections::BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Function {
    pub name: String,
    pub class: Option<String>,
    pub parameters: Vec<Parameter>,
    pub returns: Option<String>,
    /// Each capture named `function.…` that has no other meaning, such as `private` or `static`.
    pub marks: Vec<String>,
    /// Another function mentions it, and not just `main` or a constructor.
    pub is_called: bool,
    /// Another function or the top level mentions it.
    pub is_used: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub declared: Option<String>,
    pub optional: bool,
    /// Takes any number of arguments.
    pub rest: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum OutlineError {
    #[error("it is too large to search for functions: the limit is 4 MiB and 10 s of parsing")]
    TooLarge,
    #[error("the language's syntax is wrongly defined: {0}")]
    Definition(String),
}

impl Function {
    pub fn is(&self, mark: &str) -> bool {
        self.marks.iter().any(|own| own == mark)
    }
}

impl Language {
    pub fn outline(&self, source: &str) -> Result<Outline, OutlineError> {
        let syntax = self.syntax.as_ref().ok_or(OutlineError::Definition("it has no [syntax]".into()))?;
        let (grammar, query) = syntax
            .compiled
            .get_or_init(|| self.compile(syntax))
            .as_ref()
            .map_err(|cause| OutlineError::Definition(cause.clone()))?;
        if source.len() > LARGEST_SOURCE {
            return Err(OutlineError::TooLarge);
        }
        let deadline = Instant::now() + LONGEST_PARSE;
        let mut parser = Parser::new();
        parser.set_language(grammar).map_err(|error| OutlineError::Definition(error.to_string()))?;
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        let mut is_late = |_: &_| Instant::now() > deadline;
        let tree =
            parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut is_late)));
        captures::outline(syntax, query, &tree.ok_or(OutlineError::TooLarge)?, source, deadline)
            .ok_or(OutlineError::TooLarge)
    }

    fn compile(&self, syntax: &Syntax) -> Result<(tree_sitter::Language, Query), String> {
        let grammar = grammars::named(&syntax.grammar).ok_or(format!("there is no grammar `{}`", syntax.grammar))?;
        let mut text = String::new();
        for file in &syntax.queries {
            text += &String::from_utf8_lossy(self.support.get(file).ok_or(format!("{file} is missing"))?);
        }
        let query = Query::new(&grammar, &text).map_err(|error| error.to_string())?;
        Ok((grammar, query))
    }
}
