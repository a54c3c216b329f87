//! What calls to the facilitator and to the chain's node have in common.

use std::error::Error;

use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

const LONGEST_ANSWER: usize = 4 << 20;

/// Sends a request and reads its answer as JSON, whatever the status. An answer that is not JSON is `Null`.
pub(crate) async fn exchange(request: RequestBuilder) -> Result<(StatusCode, Value), String> {
    let mut response = request.send().await.map_err(describe)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > LONGEST_ANSWER {
            return Err(format!("its answer is longer than {LONGEST_ANSWER} bytes"));
        }
    }
    Ok((response.status(), serde_json::from_slice(&body).unwrap_or_default()))
}

/// The root cause, without the URL, which may hold a provider's key.
fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it did not answer in time".into();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
