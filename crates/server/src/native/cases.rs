use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tollbox_engine::{Case, CaseSettings, Expectation, Input, Json, Kind, RequestedLimits};

use super::requests::{WireFile, decode_files, given};
use crate::http::{ApiError, Text};

/// `{input, expected}`, or `{input, throws}`.
#[derive(Deserialize, JsonSchema)]
#[serde(remote = "Self")]
#[schemars(rename = "WireCase")]
pub struct WireCase {
    name: Option<Text>,
    /// The function's arguments, or the program's standard input.
    #[serde(default, deserialize_with = "even_null")]
    input: Option<Json>,
    /// Always the list of arguments.
    #[schemars(with = "Option<Vec<Json>>")]
    args: Option<Json>,
    /// Always standard input.
    stdin: Option<Json>,
    /// What the function returns, or what the program prints.
    #[serde(default, deserialize_with = "even_null")]
    expected: Option<Json>,
    #[serde(default, deserialize_with = "even_null")]
    #[schemars(skip)]
    output: Option<Json>,
    #[serde(default, deserialize_with = "even_null", alias = "expectedOutput")]
    #[schemars(skip)]
    expected_output: Option<Json>,
    /// The type of error that is expected, or true for any.
    throws: Option<Json>,
    /// In place of the job's.
    limits: Option<Box<RequestedLimits>>,
    /// In the work folder, for this case alone.
    files: Option<Vec<WireFile>>,
    /// One of `groups`.
    group: Option<Text>,
    /// Its result shows only its status and times.
    hidden: Option<bool>,
}

/// A derived reader would also take a list, as the fields in their order.
impl<'de> Deserialize<'de> for WireCase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object;
        impl<'de> Visitor<'de> for Object {
            type Value = WireCase;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(r#"an object such as {"input": [1, 2], "expected": 3}"#)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<WireCase, A::Error> {
                WireCase::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_map(Object)
    }
}

impl WireCase {
    /// A checker or an interactor can judge a case that expects nothing.
    pub fn into_case(self, index: usize, is_judged: bool) -> Result<Case, ApiError> {
        if self.args.as_ref().is_some_and(|args| args.node().kind() != Kind::Array) {
            return Err(ApiError::invalid(format!("`tests[{index}].args` must be a list")));
        }
        let input = self.args.map(Input::Args).or(self.stdin.map(Input::Stdin)).or(self.input.map(Input::Value));
        // Null is an expectation, unless another of these has a real one.
        let expected = [self.expected, self.output, self.expected_output]
            .into_iter()
            .flatten()
            .min_by_key(|value| value.node().kind() == Kind::Null);
        let expectation = match self.throws.as_ref().map(|throws| (throws.node().as_str(), throws.node().as_bool())) {
            Some((Some(kind), _)) => Expectation::Throws(kind.into()),
            Some((_, Some(true))) => Expectation::Throws(String::new()),
            None | Some((_, Some(false))) => {
                Expectation::Value(expected.or(is_judged.then(Json::default)).ok_or_else(|| {
                    ApiError::invalid(format!("`tests[{index}]` has no expectation; give it `expected` or `throws`"))
                })?)
            }
            Some(_) => {
                return Err(ApiError::invalid(format!("`tests[{index}].throws` must be the name of an error type")));
            }
        };
        let (limits, files) =
            (*self.limits.unwrap_or_default(), decode_files(self.files, &format!("tests[{index}]."))?);
        let has_settings = limits != RequestedLimits::default() || !files.is_empty();
        Ok(Case {
            name: self.name.map(|Text(name)| name),
            input: input.unwrap_or(Input::Absent),
            expectation,
            settings: has_settings.then(|| CaseSettings { limits, files }.into()),
            group: given(self.group.map(|Text(name)| name)),
            hidden: self.hidden,
            stored_input: None,
            stored_expected: None,
        })
    }
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}
