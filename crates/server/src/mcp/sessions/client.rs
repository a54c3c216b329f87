//! Calls the routes of one session. Its errors are text for a model: a code, and its cause.

use axum::body::{Body, to_bytes};
use axum::http::{Method, Request, header};
use axum::response::Response;
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::mcp::backend::Backend;

pub struct SessionClient<'a, B> {
    pub backend: &'a B,
    /// It has passed [`checked_id`].
    pub id: &'a str,
}

pub enum Content {
    File(Body),
    Folder(Vec<Entry>),
}

/// All of this is the session's own word, and so is untrusted.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub r#type: String,
    pub size: u64,
    pub link_target: Option<String>,
}

#[derive(Deserialize)]
struct Listing {
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Success<T> {
    data: T,
}

#[derive(Deserialize)]
struct Refusal {
    code: String,
    error: String,
}

/// An id goes into a URL, where it must not be able to name another route.
pub fn checked_id(id: Option<&str>) -> Result<String, String> {
    let is_id = |id: &&str| (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let id = id.map(str::trim).filter(is_id);
    Ok(id.ok_or("invalid_request: `session` must be the `id` that start_session gave")?.into())
}

pub fn data_of<T: DeserializeOwned>(answer: &[u8]) -> Result<T, String> {
    let answer = serde_json::from_slice::<Success<T>>(answer);
    Ok(answer.map_err(|error| format!("internal: the server does not answer as tollbox does: {error}"))?.data)
}

pub fn cut_short(error: axum::Error) -> String {
    format!("the answer did not arrive whole: {error}")
}

impl<B: Backend> SessionClient<'_, B> {
    pub async fn show(&self) -> Result<Bytes, String> {
        whole(self.send(Method::GET, "", Bytes::new().into()).await?).await
    }

    pub async fn delete(&self) -> Result<Bytes, String> {
        whole(self.send(Method::DELETE, "", Bytes::new().into()).await?).await
    }

    pub async fn post(&self, action: &str, body: Bytes) -> Result<Bytes, String> {
        whole(self.send(Method::POST, action, body.into()).await?).await
    }

    pub async fn read(&self, path: &str) -> Result<Content, String> {
        let response = self.send(Method::GET, &file_route(path), Bytes::new().into()).await?;
        if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json") {
            return Ok(Content::Folder(data_of::<Listing>(&whole(response).await?)?.entries));
        }
        Ok(Content::File(response.into_body()))
    }

    pub async fn write(&self, path: &str, content: reqwest::Body) -> Result<Bytes, String> {
        whole(self.send(Method::PUT, &file_route(path), content).await?).await
    }

    async fn send(&self, method: Method, route: &str, body: reqwest::Body) -> Result<Response, String> {
        let request = Request::builder().method(method).uri(format!("/api/sessions/{}{route}", self.id));
        let request = request.body(body).map_err(|_| "invalid_request: the path is too long")?;
        let response = self.backend.send(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match serde_json::from_slice(&whole(response).await?) {
            Ok(Refusal { code, error }) => format!("{code}: {error}"),
            Err(_) => format!("internal: the server answered {status}, and not as tollbox does"),
        })
    }
}

async fn whole(response: Response) -> Result<Bytes, String> {
    to_bytes(response.into_body(), usize::MAX).await.map_err(cut_short)
}

/// The path is one segment, and never `.` or `..`, since an HTTP client would resolve those to another route.
fn file_route(path: &str) -> String {
    let path = match path {
        "" | "." => "./",
        ".." => "../",
        path => path,
    };
    format!("/files/{}", utf8_percent_encode(path, NON_ALPHANUMERIC))
}
