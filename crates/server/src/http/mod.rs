//! What every route uses to read a request and to write a response.

mod error;
mod request;
mod response;
mod text;
mod wording;

pub use error::ApiError;
pub(crate) use error::to_json;
pub(crate) use request::{MAX_REQUEST_BYTES, RawBody, read, read_noting, request_too_large, without_bom};
pub(crate) use response::{Envelope, document, json};
pub(crate) use text::{ShortText, Text, from_base64};
