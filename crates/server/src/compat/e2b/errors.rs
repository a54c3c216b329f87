//! Our errors in E2B's shapes. Its SDKs choose an exception by the status, and for a 502 by these very words.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use connectrpc::error::{ConnectError, ErrorCode};
use serde_json::{Value, json};

use crate::admission::Rejection;
use crate::http::ApiError;
use crate::sessions::codes;

/// An error of the REST API.
pub struct RestError(pub ApiError);

/// An error of a call into a sandbox.
pub struct InsideError(pub ApiError);

pub fn is_not_running(error: &ApiError) -> bool {
    [codes::UNKNOWN, codes::ENDED, codes::LOST, codes::PAUSED].contains(&error.code)
}

pub fn body(error: &ApiError) -> Value {
    json!({ "code": error.status.as_u16(), "message": error.message })
}

impl From<ApiError> for RestError {
    fn from(mut error: ApiError) -> Self {
        if error.status == StatusCode::GONE {
            error.status = StatusCode::NOT_FOUND;
        }
        Self(error)
    }
}

impl From<Rejection> for RestError {
    fn from(rejection: Rejection) -> Self {
        rejection.error.into()
    }
}

impl From<ApiError> for InsideError {
    fn from(mut error: ApiError) -> Self {
        if is_not_running(&error) {
            (error.status, error.message) = (StatusCode::BAD_GATEWAY, format!("The sandbox was not found: {error}"));
        } else if error.code == codes::NO_SPACE {
            error.status = StatusCode::INSUFFICIENT_STORAGE;
        }
        Self(error)
    }
}

impl IntoResponse for RestError {
    fn into_response(self) -> Response {
        self.0.respond_with(&body(&self.0))
    }
}

impl IntoResponse for InsideError {
    fn into_response(self) -> Response {
        RestError(self.0).into_response()
    }
}

pub fn connect_error(error: ApiError) -> ConnectError {
    let InsideError(error) = error.into();
    let code = match error.status.as_u16() {
        400 => ErrorCode::InvalidArgument,
        401 => ErrorCode::Unauthenticated,
        403 => ErrorCode::PermissionDenied,
        404 => ErrorCode::NotFound,
        409 => ErrorCode::AlreadyExists,
        402 | 413 | 429 | 507 => ErrorCode::ResourceExhausted,
        502 | 503 => ErrorCode::Unavailable,
        _ => ErrorCode::Internal,
    };
    ConnectError::new(code, error.message)
}
