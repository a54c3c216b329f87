//! What calls to the facilitator and to the chain's node have in common.

use std::error::Error;

use reqwest::{Client, Response, StatusCode};

use crate::json::Object;

const MAX_ANSWER_BYTES: usize = 4 << 20;

/// Why an exchange brought no answer. The text never holds the URL, which may hold a provider's key.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HttpError {
    /// No connection was made, so the other side has not seen the request.
    #[error("{0}")]
    Connect(String),
    #[error("{0}")]
    NoAnswer(String),
}

pub(crate) fn client() -> reqwest::Result<Client> {
    Client::builder().user_agent(concat!("tollbox/", env!("CARGO_PKG_VERSION"))).build()
}

/// Reads an answer as JSON, whatever the status. An answer that is not an object is an empty one.
pub(crate) async fn read(mut response: Response) -> Result<(StatusCode, Object), HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(HttpError::NoAnswer(format!("its answer is longer than {MAX_ANSWER_BYTES} bytes")));
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let root_cause = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() {
            Self::Connect(root_cause)
        } else if error.is_timeout() {
            Self::NoAnswer("it did not answer in time".into())
        } else {
            Self::NoAnswer(root_cause)
        }
    }
}
