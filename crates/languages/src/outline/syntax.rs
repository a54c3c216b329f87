use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A language's `[syntax]` table.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Syntax {
    grammar: String,
    /// Support files, read as one query.
    queries: Vec<String>,
    /// Finds a parameter's `name` and `type` in a comment, for code that declares types no other way.
    documented_parameter: Option<String>,
    documented_result: Option<String>,
}

/// A [`Syntax`] with its query read in, so that another process can compile it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grammar {
    pub(super) name: String,
    pub(super) query: String,
    pub(super) documented_parameter: Option<String>,
    pub(super) documented_result: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the language's syntax is wrongly defined: {0}")]
pub struct SyntaxError(pub(super) String);

impl Syntax {
    pub fn grammar(&self, support: &BTreeMap<String, Bytes>) -> Result<Grammar, SyntaxError> {
        let read = |file| {
            support
                .get(file)
                .map(|text| String::from_utf8_lossy(text))
                .ok_or_else(|| SyntaxError(format!("{file} is missing")))
        };
        Ok(Grammar {
            name: self.grammar.clone(),
            query: self.queries.iter().map(read).collect::<Result<_, _>>()?,
            documented_parameter: self.documented_parameter.clone(),
            documented_result: self.documented_result.clone(),
        })
    }
}
