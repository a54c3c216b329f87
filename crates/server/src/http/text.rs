//! Strings as clients really send them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tollbox_engine::{Kind, Node};

/// A string, or a number as it was written: `"version": 3.10` means 3.10.
#[derive(Default, JsonSchema)]
#[schemars(with = "String", inline, description = "")]
pub struct Text(pub String);

impl Text {
    /// `None` for null, an array or an object.
    pub fn of(node: Node) -> Option<Self> {
        match node.kind() {
            Kind::String => node.as_str().map(|text| Self(text.into())),
            Kind::Bool | Kind::Number => Some(Self(node.text().into())),
            Kind::Null | Kind::Array | Kind::Object => None,
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(from)?.get();
        match text.bytes().next() {
            Some(b'"') => serde_json::from_str(text).map(Self).map_err(D::Error::custom),
            Some(b'[' | b'{' | b'n') => Err(D::Error::custom("expected a string")),
            _ => Ok(Self(text.into())),
        }
    }
}

/// The `base64` command wraps its lines, as Ruby does.
pub fn from_base64(text: String) -> Result<Vec<u8>, base64::DecodeError> {
    let mut digits = text.into_bytes();
    digits.retain(|&byte| !byte.is_ascii_whitespace() && byte != b'=');
    BASE64_STANDARD_NO_PAD.decode(digits)
}
