//! The playground at `/`. The files in `page` are compiled in as they are, and call the same routes as any client.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value, json};

use crate::app::{App, AppState};
use crate::guard::Client;
use crate::http::document;
use crate::route::Route;

/// Nothing inline and nothing from elsewhere. With no Trusted Types policy, no script can turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        [$($((concat!("/playground/", $name), $media_type, include_str!(concat!("page/", $name))),)+)+]
    };
}

pub(crate) fn router() -> Router<Arc<App>> {
    let files = files! {
        "image/svg+xml": "icon.svg";
        "text/css; charset=utf-8": "style.css";
        "text/javascript; charset=utf-8": "api.js", "diff.js", "dom.js", "editor.js", "edits.js", "grammars.js",
            "highlight.js", "main.js", "results.js", "samples.js", "snippets.js", "storage.js";
    };
    let router = Router::new().route("/", get(home)).route("/playground/prices.json", get(prices));
    files
        .into_iter()
        .fold(router, |router, (path, media_type, text)| router.route(path, get(async move || file(media_type, text))))
}

async fn home(client: Client, headers: HeaderMap) -> impl IntoResponse {
    let accepted = headers.get_all(header::ACCEPT).into_iter().flat_map(|value| value.to_str());
    let answer = if accepted.into_iter().any(|types| types.to_ascii_lowercase().contains("text/html")) {
        file("text/html; charset=utf-8", include_str!("page/index.html"))
    } else {
        let (version, url) = (env!("CARGO_PKG_VERSION"), client.base_url());
        document(&json!({ "message": format!(
            "tollbox {version} runs code in a sandbox. {url}/llms.txt describes its API, and {url}/mcp serves MCP."
        )}))
    };
    ([(header::VARY, "Accept")], answer)
}

/// For the page alone. `/openapi.json` is where other clients find prices.
async fn prices(State(app): AppState) -> Response {
    let sold = Route::ALL.into_iter().filter_map(|route| {
        let billing = app.billing.as_ref().filter(|billing| !billing.is_free(&[route]))?;
        Some((route.path(), billing.price(route).to_string()))
    });
    document(&Value::from_iter(sold))
}

fn file(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
