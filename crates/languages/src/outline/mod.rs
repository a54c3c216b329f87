//! What a source file defines, found by a real parser before any of it runs.
//!
//! A language names a tree-sitter grammar and a query; `docs/languages.md` lists the query's captures.

mod captures;
mod grammars;
mod outliner;
mod search;
mod syntax;
mod types;

pub use captures::TooManyParameters;
pub use outliner::Outliner;
pub use syntax::{Grammar, Syntax, SyntaxError};
pub use types::{Function, Outline, Parameter};
