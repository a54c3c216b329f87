use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::node::{Node, string_length};

/// One JSON value, as text with no white space and one spelling for each string. Clones share the text.
#[derive(Clone, Debug, Default)]
pub struct Json(Arc<Box<RawValue>>);

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("JSON may nest {} deep at most", Json::MAX_DEPTH)]
    TooDeep,
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
}

impl Json {
    /// Bounds the recursion of all that walks a value.
    pub const MAX_DEPTH: usize = 127;

    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Self::from_raw(serde_json::from_str(text)?)
    }

    pub fn from_raw(raw: &RawValue) -> Result<Self, JsonError> {
        Ok(Self(Arc::new(RawValue::from_string(normalize(raw.get())?)?)))
    }

    /// For types that serialize as plain data, which cannot fail.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self(Arc::new(serde_json::value::to_raw_value(value).unwrap_or_default()))
    }

    pub fn node(&self) -> Node<'_> {
        Node(self.0.get())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }
}

fn normalize(mut rest: &str) -> Result<String, JsonError> {
    let (mut out, mut depth) = (Vec::with_capacity(rest.len()), 0);
    while let Some(byte) = rest.bytes().next() {
        let (token, after) = rest.split_at(if byte == b'"' { string_length(rest.as_bytes()) } else { 1 });
        depth = depth + usize::from(b"[{".contains(&byte)) - usize::from(b"]}".contains(&byte));
        match byte {
            _ if depth > Json::MAX_DEPTH => return Err(JsonError::TooDeep),
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b'"' if token.contains("\\u") || token.contains("\\/") => {
                serde_json::to_writer(&mut out, &serde_json::from_str::<String>(token)?)?;
            }
            b'"' => out.extend(token.as_bytes()),
            b'e' | b'E' if out.last().is_some_and(u8::is_ascii_digit) => {
                out.extend(if after.starts_with(['+', '-']) { &b"e"[..] } else { b"e+" });
            }
            _ => out.push(byte),
        }
        rest = after;
    }
    Ok(String::from_utf8(out).map_err(serde_json::Error::custom)?)
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(self.0).map_err(serde::ser::Error::custom)?.serialize(out)
    }
}

/// Binary formats hold it as a string, which keeps its numbers exact.
impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() { self.0.serialize(out) } else { out.serialize_str(self.text()) }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = if from.is_human_readable() {
            Self::from_raw(<&RawValue>::deserialize(from)?)
        } else {
            Self::parse(&String::deserialize(from)?)
        };
        json.map_err(D::Error::custom)
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "AnyValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::json::Kind;
    use crate::testing::{config, values};

    fn tree(node: Node) -> Value {
        match node.kind() {
            Kind::Array => node.items().map(tree).collect(),
            Kind::Object => node.fields().map(|(key, value)| (key.as_str().unwrap(), tree(value))).collect(),
            Kind::String => node.as_str().unwrap().into(),
            _ => serde_json::from_str(node.text()).unwrap(),
        }
    }

    fn array_depth(value: &Value) -> usize {
        value.as_array().map_or(0, |items| 1 + items.iter().map(array_depth).max().unwrap_or(0))
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn text_reads_as_a_tree_does(value in values()) {
            let json = Json::parse(&format!("\r\n {value:#} ")).unwrap();
            prop_assert_eq!(json.text(), value.to_string());
            prop_assert_eq!(json.node().array_depth(), array_depth(&value));
            prop_assert_eq!(tree(json.node()), value);
        }
    }

    #[test]
    fn strings_and_exponents_have_one_spelling() {
        let json = Json::parse(r#"["\u00e9\/\u000a\\u", 1E5, 2e-3, true, false]"#).unwrap();
        assert_eq!(json.text(), r#"["é/\n\\u",1e+5,2e-3,true,false]"#);
        assert!(Json::parse(r#""\ud800""#).is_err());
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| Json::parse(&("[".repeat(depth) + &"]".repeat(depth)));
        assert!(nested(Json::MAX_DEPTH).is_ok());
        assert!(matches!(nested(1 << 20), Err(JsonError::TooDeep)));
    }
}
