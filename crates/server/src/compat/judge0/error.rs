use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::http::ApiError;

/// An error that answers in Judge0's shape.
pub struct Judge0Error(pub ApiError);

impl From<ApiError> for Judge0Error {
    fn from(error: ApiError) -> Self {
        Self(error)
    }
}

impl IntoResponse for Judge0Error {
    fn into_response(self) -> Response {
        let Self(error) = self;
        error.respond_with(error.detail.as_deref().unwrap_or(&json!({ "error": error.message })))
    }
}
