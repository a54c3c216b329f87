//! What the server and a helper process say to each other, in the frames of [`tollbox_sandbox::frame`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tollbox_languages::{Function, Grammar, Language};

use crate::error::{Error, Result, internal};

/// The argument that starts the binary as a helper.
pub const HELPER_ARGUMENT: &str = "internal-analyze";
/// Far beyond what source code needs.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;
pub const MAX_RESPONSE_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Request<'a> {
    pub grammar: Grammar,
    /// By the name of the file that each makes.
    #[serde(borrow)]
    pub templates: Vec<(&'a str, &'a str)>,
    /// The request's field that `code` came in, for messages.
    pub field: &'a str,
    pub code: &'a str,
    #[serde(borrow)]
    pub subject: Subject<'a>,
}

#[derive(Serialize, Deserialize)]
pub enum Subject<'a> {
    /// Tests that run beside the code.
    Tests(&'a str),
    /// One source, whose tests begin at this byte.
    Joined(&'a str, usize),
    /// A function of the code.
    Call {
        name: Option<&'a str>,
        result_from: Option<usize>,
        /// A name that the parser missed is still tried.
        is_dynamic: bool,
        /// Code that looks like a whole program is fed its input instead.
        is_optional: bool,
        /// If the cases look like those of a design problem: its class, and the methods that they call.
        design: Vec<&'a str>,
    },
}

/// Each `glue` holds the names and texts of generated source files.
#[derive(Serialize, Deserialize)]
pub enum Analysis {
    Tests {
        /// The harness's instructions, as JSON.
        instructions: String,
        /// The tests do more than import and define, so they may check something with no named test.
        acts: bool,
        glue: Vec<(String, String)>,
    },
    Call {
        function: Function,
        glue: Vec<(String, String)>,
    },
    WholeProgram,
    /// Syntax errors hide the function. Running the code shows them.
    SyntaxErrors,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    Invalid(String),
    TooLarge(String),
    AmbiguousFunction(Vec<String>),
    /// The language's definition is at fault.
    Internal(String),
}

pub type Response = std::result::Result<Analysis, Refusal>;

impl<'a> Request<'a> {
    pub fn new(
        language: &'a Language,
        glue: &'a BTreeMap<String, String>,
        field: &'a str,
        code: &'a str,
        subject: Subject<'a>,
    ) -> Result<Self> {
        let syntax = language.syntax.as_ref().ok_or_else(|| internal("the language has no [syntax]"))?;
        let template = |(name, file): (&'a String, &String)| {
            let text = language.support.get(file).ok_or_else(|| internal(format_args!("{file} is missing")))?;
            Ok((&**name, std::str::from_utf8(text).map_err(internal)?))
        };
        let templates: Vec<_> = glue.iter().map(template).collect::<Result<_>>()?;
        // Only glue reads the code that tests run beside.
        let code = if matches!(subject, Subject::Tests(_)) && templates.is_empty() { "" } else { code };
        let request =
            Self { grammar: syntax.grammar(&language.support).map_err(internal)?, templates, field, code, subject };
        if let Some((field, _)) = request.sources().find(|(_, text)| text.len() > MAX_SOURCE_BYTES) {
            return Err(Error::TooLarge(format!(
                "`{field}`: it is too large to search for functions: the limit is 4 MiB"
            )));
        }
        Ok(request)
    }

    /// Each text to parse, after the name of its field.
    pub fn sources(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let tests = if let Subject::Tests(tests) | Subject::Joined(tests, _) = self.subject {
            Some(("tests", tests))
        } else {
            None
        };
        [(self.field, self.code)].into_iter().filter(|(_, code)| !code.is_empty()).chain(tests)
    }

    pub fn source_bytes(&self) -> usize {
        self.sources().map(|(_, text)| text.len()).sum()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(message) => Self::Invalid(message),
            Refusal::TooLarge(message) => Self::TooLarge(message),
            Refusal::AmbiguousFunction(names) => Self::AmbiguousFunction(names),
            Refusal::Internal(message) => Self::Internal(message),
        }
    }
}
