use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tollbox_engine::{Error, SandboxError};

/// A refusal or a failure of ours, as the contract words it.
#[derive(Debug)]
pub struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    pub(crate) message: String,
    /// For the statuses that invite a retry.
    pub(crate) retry_seconds: u64,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), retry_seconds: 1 }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal",
            "the server failed, through no fault of the request; its log says why",
        )
    }

    pub(crate) fn body(&self) -> Value {
        json!({ "success": false, "code": self.code, "error": self.message })
    }

    /// Its status and headers, and a dialect's own wording.
    pub(crate) fn respond_with(&self, body: &Value) -> Response {
        let may_retry = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&self.status);
        let retry_after = may_retry.then_some([(header::RETRY_AFTER, self.retry_seconds)]);
        let scheme = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, retry_after, scheme, crate::http::document(body)).into_response()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let (status, code) = match error {
            Error::Invalid(message) => return Self::invalid(message),
            Error::TooLarge(message) => return Self::too_large(message),
            Error::UnknownLanguage { .. } => (StatusCode::BAD_REQUEST, "unknown_language"),
            Error::NotInstalled(_) => (StatusCode::BAD_REQUEST, "language_not_installed"),
            Error::UnknownVersion { .. } => (StatusCode::BAD_REQUEST, "unknown_version"),
            Error::AmbiguousFunction(_) => (StatusCode::BAD_REQUEST, "ambiguous_function"),
            Error::Overloaded | Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Error::Sandbox(SandboxError::HostOutOfMemory) => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            // The cause can name the host's paths, so it goes to the log alone.
            Error::Sandbox(_) | Error::Internal(_) => return Self::internal(error),
        };
        Self::new(status, code, error.to_string())
    }
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.respond_with(&self.body())
    }
}
