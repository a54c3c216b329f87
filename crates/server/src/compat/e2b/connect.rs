//! The Connect protocol with its JSON codec, which is the one that E2B's SDKs use.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::{Bytes, BytesMut};
use connectrpc::envelope::Envelope;
use connectrpc::error::ConnectError;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::errors::{connect_error, is_not_running};
use super::inside::Inside;
use crate::guard::Client;
use crate::http::{ApiError, BodySender, RawBody, json, or_empty, read, streamed, text_of};
use crate::sessions::{Session, Sessions};

const STREAM_TYPE: &str = "application/connect+json";
/// Proxies hang up on a connection that has been quiet for long.
pub const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// A call with one request message.
pub struct Rpc<T> {
    pub session: Session,
    pub request: T,
    pub client: Client,
    /// How long the caller waits for a stream.
    pub timeout: Option<Duration>,
}

pub struct RpcError(ConnectError);

#[derive(Clone)]
pub struct Messages(BodySender);

impl<T: DeserializeOwned> FromRequest<Arc<Sessions>> for Rpc<T> {
    type Rejection = RpcError;

    async fn from_request(request: Request, sessions: &Arc<Sessions>) -> Result<Self, RpcError> {
        let (mut parts, body) = request.into_parts();
        let Inside(session) = Inside::of(&mut parts, sessions).await?;
        let client = Client::from_request_parts(&mut parts, sessions).await?;
        let timeout = text_of(&parts.headers, "connect-timeout-ms").and_then(|ms| ms.parse::<u32>().ok());
        let kind = text_of(&parts.headers, header::CONTENT_TYPE).unwrap_or_default().to_owned();
        let RawBody(body) = RawBody::from_request(Request::new(body), sessions).await?;
        let message = match kind.split(';').next() {
            Some("application/json") => body,
            Some(STREAM_TYPE) => {
                Envelope::decode(&mut BytesMut::from(body)).map_err(RpcError)?.map(|it| it.data).unwrap_or_default()
            }
            _ => return Err(RpcError(ConnectError::unsupported_media_type("only the JSON codec is served"))),
        };
        let timeout = timeout.map(|ms| Duration::from_millis(ms.into()));
        Ok(Self { session, request: read(or_empty(&message))?, client, timeout })
    }
}

impl From<ApiError> for RpcError {
    fn from(error: ApiError) -> Self {
        Self(connect_error(error))
    }
}

impl IntoResponse for RpcError {
    fn into_response(self) -> Response {
        (self.0.http_status(), json(self.0.to_json())).into_response()
    }
}

impl Messages {
    pub async fn send(&self, message: Value) {
        self.0.send(Envelope::data(message.to_string().into()).encode()).await;
    }
}

/// A stream of the messages that `produce` sends, and then of how it ended. Even a refusal is told within the stream.
pub fn stream_call<T, F>(
    call: Result<Rpc<T>, RpcError>,
    produce: impl FnOnce(Rpc<T>, Messages) -> F + Send + 'static,
) -> Response
where
    T: Send + 'static,
    F: Future<Output = Result<(), ApiError>> + Send,
{
    let body = streamed(async move |body| {
        let fault = match call {
            Ok(call) => {
                match timeout(call.timeout.unwrap_or(Duration::MAX), produce(call, Messages(body.clone()))).await {
                    // The SDKs know of a sandbox's end by a broken connection.
                    Ok(Err(error)) if is_not_running(&error) => return Err(error),
                    Ok(ended) => ended.err().map(connect_error),
                    Err(_) => Some(ConnectError::deadline_exceeded("the call's timeout has passed")),
                }
            }
            Err(RpcError(refusal)) => Some(refusal),
        };
        let end = fault.map_or(json!({}), |error| json!({ "error": error }));
        body.send(Envelope::end_stream(Bytes::from(end.to_string())).encode()).await;
        Ok(())
    });
    ([(header::CONTENT_TYPE, STREAM_TYPE)], [("x-accel-buffering", "no")], body).into_response()
}
