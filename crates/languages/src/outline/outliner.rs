use regex::Regex;
use tree_sitter::{Language, Parser};

use super::captures::{self, DocumentedTypes, TooManyParameters};
use super::grammars;
use super::search::Search;
use super::syntax::{Grammar, SyntaxError};
use super::types::Outline;

/// A compiled [`Grammar`].
pub struct Outliner {
    parser: Parser,
    search: Search,
    documented: DocumentedTypes,
}

impl Outliner {
    pub fn new(grammar: &Grammar) -> Result<Self, SyntaxError> {
        let invalid = |cause: &dyn std::fmt::Display| SyntaxError(cause.to_string());
        let (language, parser) = parser_for(grammar)?;
        let compile =
            |text: &Option<String>| text.as_deref().map(Regex::new).transpose().map_err(|error| invalid(&error));
        Ok(Self {
            parser,
            search: Search::new(&language, &grammar.query).map_err(|error| invalid(&error))?,
            documented: DocumentedTypes {
                parameter: compile(&grammar.documented_parameter)?,
                result: compile(&grammar.documented_result)?,
            },
        })
    }

    /// Only parses `source`. That skips compiling the query, which takes 0.2 s for the largest grammars.
    pub fn try_parse(grammar: &Grammar, source: &str) -> Result<(), SyntaxError> {
        parser_for(grammar).map(|(_, mut parser)| drop(parser.parse(source, None)))
    }

    /// Some sources take quadratic time and memory, so untrusted ones are outlined in a process that has limits.
    ///
    /// Functions and actions that begin before the byte `start` are left out.
    pub fn outline(&mut self, source: &str, start: usize) -> Result<Outline, TooManyParameters> {
        let tree = self.parser.parse(source, None).expect("the parser has a language, and nothing cancels it");
        captures::outline(&self.documented, &self.search, &tree, source, start)
    }
}

fn parser_for(Grammar { name, .. }: &Grammar) -> Result<(Language, Parser), SyntaxError> {
    let language = grammars::named(name).ok_or_else(|| SyntaxError(format!("there is no grammar `{name}`")))?;
    let mut parser = Parser::new();
    parser.set_language(&language).map_err(|error| SyntaxError(error.to_string()))?;
    Ok((language, parser))
}
