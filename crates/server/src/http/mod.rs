//! What every route uses to read a request and to write a response.

mod error;
mod host;
mod request;
mod response;
mod text;
mod wording;

pub use error::ApiError;
pub(crate) use error::{success, to_json};
pub(crate) use host::port_host;
pub(crate) use request::{
    MAX_REQUEST_BYTES, PathParts, RawBody, or_empty, query, read, read_noting, request_too_large, text_of, without_bom,
};
pub(crate) use response::{BodySender, Envelope, document, download, json, streamed};
pub(crate) use text::{ShortText, Text, from_base64};
