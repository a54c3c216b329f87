use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tollbox_engine::{Case, Expectation, Input};

use super::requests::Text;
use crate::ApiError;

/// `{input, expected}`, or `{input, throws}`.
#[derive(Deserialize, JsonSchema)]
pub struct WireCase {
    name: Option<Text>,
    /// The function's arguments, or the program's standard input.
    #[serde(default, deserialize_with = "even_null")]
    input: Option<Value>,
    /// Always the list of arguments.
    args: Option<Vec<Value>>,
    /// Always standard input.
    stdin: Option<Value>,
    /// What the function returns, or what the program prints.
    #[serde(default, deserialize_with = "even_null")]
    expected: Option<Value>,
    #[serde(default, deserialize_with = "even_null")]
    #[schemars(skip)]
    output: Option<Value>,
    #[serde(default, deserialize_with = "even_null", alias = "expectedOutput")]
    #[schemars(skip)]
    expected_output: Option<Value>,
    /// The type of error that is expected, or true for any.
    throws: Option<Value>,
}

impl WireCase {
    /// A checker can judge a case that expects nothing.
    pub fn into_case(self, index: usize, has_checker: bool) -> Result<Case, ApiError> {
        let input = self.args.map(Input::Args).or(self.stdin.map(Input::Stdin)).or(self.input.map(Input::Value));
        // Null is an expectation, unless another of these has a real one.
        let expected =
            [self.expected, self.output, self.expected_output].into_iter().flatten().min_by_key(Value::is_null);
        let expectation = match self.throws {
            Some(Value::String(kind)) => Expectation::Throws(kind),
            Some(Value::Bool(true)) => Expectation::Throws(String::new()),
            None | Some(Value::Bool(false)) => {
                Expectation::Value(expected.or(has_checker.then_some(Value::Null)).ok_or_else(|| {
                    ApiError::invalid(format!("`tests[{index}]` has no expectation; give it `expected` or `throws`"))
                })?)
            }
            Some(_) => {
                return Err(ApiError::invalid(format!("`tests[{index}].throws` must be the name of an error type")));
            }
        };
        Ok(Case { name: self.name.map(|Text(name)| name), input: input.unwrap_or(Input::Absent), expectation })
    }
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
