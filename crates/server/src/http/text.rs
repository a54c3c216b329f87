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

    fn from_json<E: Error>(text: &str) -> Result<Self, E> {
        match text.bytes().next() {
            Some(b'"') => serde_json::from_str(text).map(Self).map_err(E::custom),
            Some(b'[' | b'{' | b'n') => Err(E::custom("expected a string")),
            _ => Ok(Self(text.into())),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::from_json(<&RawValue>::deserialize(from)?.get())
    }
}

/// A [`Text`] that is limited to `MAX_BYTES`. One that is sure to pass that is refused without being copied.
#[derive(Default, JsonSchema)]
#[schemars(with = "String", inline, description = "")]
pub struct ShortText<const MAX_BYTES: usize>(pub String);

impl<'de, const MAX_BYTES: usize> Deserialize<'de> for ShortText<MAX_BYTES> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(from)?.get();
        // An escape takes up to six bytes for one, and there are two quotes.
        if text.len() > MAX_BYTES * 6 + 2 {
            return Err(D::Error::custom(format_args!("it is limited to {MAX_BYTES} bytes")));
        }
        Text::from_json(text).map(|Text(text)| Self(text))
    }
}

/// The `base64` command wraps its lines, as Ruby does.
pub fn from_base64(text: String) -> Result<Vec<u8>, base64::DecodeError> {
    let mut digits = text.into_bytes();
    digits.retain(|&byte| !byte.is_ascii_whitespace() && byte != b'=');
    BASE64_STANDARD_NO_PAD.decode(digits)
}

#[test]
fn a_short_text_is_read_at_its_limit_however_it_is_escaped() {
    let read = |text| serde_json::from_str::<ShortText<2>>(text).map(|ShortText(text)| text);
    assert_eq!(read(r#""\u0033\u002e""#).unwrap(), "3.");
    assert_eq!(read("31").unwrap(), "31");
    assert!(read(r#""1234567890123""#).unwrap_err().to_string().contains("limited to 2 bytes"));
}
