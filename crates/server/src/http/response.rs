use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Envelope<T> {
    /// For a job, true only if the program ran to a clean end, or every case passed.
    pub success: bool,
    pub data: T,
}

pub fn json(body: Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn document(value: &serde_json::Value) -> Response {
    json(value.to_string().into())
}
