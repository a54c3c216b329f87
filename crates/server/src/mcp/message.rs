//! Keeps a tool's arguments away from the SDK, which reads a message into trees a hundred times its size.

use tollbox_engine::{Json, JsonError, Kind};

use crate::guard::count_values;
use crate::http::without_bom;

/// A payment is the largest thing that a message holds besides its arguments.
const MAX_ENVELOPE_BYTES: usize = 256 << 10;
const MAX_ENVELOPE_VALUES: u64 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    #[error("the body is not UTF-8: {0}")]
    NotText(#[from] std::str::Utf8Error),
    #[error("the body is not JSON: {0}")]
    NotJson(#[from] JsonError),
    #[error("a message is limited to {} KiB and {MAX_ENVELOPE_VALUES} values besides its `arguments`", MAX_ENVELOPE_BYTES >> 10)]
    TooLarge,
}

/// Returns the message with `{}` for its `params.arguments`, and those arguments.
pub fn split(body: &[u8]) -> Result<(String, Option<Json>), MessageError> {
    let message = Json::parse(str::from_utf8(without_bom(body))?)?;
    let arguments = message.node().get("params").and_then(|params| params.get("arguments"));
    let arguments = arguments.filter(|arguments| arguments.kind() == Kind::Object);
    let text = message.text();
    if text.len() - arguments.map_or(0, |arguments| arguments.text().len()) > MAX_ENVELOPE_BYTES {
        return Err(MessageError::TooLarge);
    }
    let envelope = arguments.map_or_else(
        || text.to_owned(),
        |arguments| {
            let start = arguments.text().as_ptr().addr() - text.as_ptr().addr();
            [&text[..start], "{}", &text[start + arguments.text().len()..]].concat()
        },
    );
    if count_values(envelope.as_bytes()) > MAX_ENVELOPE_VALUES {
        return Err(MessageError::TooLarge);
    }
    Ok((envelope, arguments.map(|arguments| Json::of(&arguments))))
}

#[test]
fn only_the_arguments_are_taken_out() {
    let body = r#" {"id": {"a": 1}, "params": {"arguments": {"a": 1}, "name": "\u00e9"}} "#;
    let (envelope, arguments) = split(body.as_bytes()).unwrap();
    assert_eq!(envelope, r#"{"id":{"a":1},"params":{"arguments":{},"name":"é"}}"#);
    assert_eq!(arguments.unwrap().text(), r#"{"a":1}"#);
    // The SDK would read the string under this key as JSON again, with no limit on how often.
    assert!(split(br#"{"id":{"\u0024serde_json::private::RawValue":"1"}}"#).is_err());
}

#[test]
fn values_are_limited_only_outside_the_arguments() {
    let with_list_in = |field| format!(r#"{{"params":{{"{field}":{{"a":[{}0]}}}}}}"#, "0,".repeat(5000));
    assert!(split(with_list_in("arguments").as_bytes()).is_ok());
    assert!(matches!(split(with_list_in("_meta").as_bytes()), Err(MessageError::TooLarge)));
}
