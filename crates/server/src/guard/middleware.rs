use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use super::client::Client;
use super::state::Guard;
use super::{bodies, observing, origin, uploads};
use crate::http::ApiError;

pub fn around(router: Router, guard: &Arc<Guard>) -> Router {
    let router = router.layer(from_fn_with_state(guard.clone(), screen));
    let router = origin::cors(&guard.rules.origins).into_iter().fold(router, Router::layer);
    router.layer(from_fn_with_state(guard.clone(), observing::observe))
}

async fn screen(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    origin::check(&guard, &parts)?;
    let client = Client::of(guard.clone(), &parts)?;
    let body = if uploads::is_streamed(&parts) {
        uploads::paced(body, guard.rules.client_timeout)
    } else {
        bodies::receive(&client, guard.rules.client_timeout, &parts, body).await?.into()
    };
    parts.extensions.insert(client.clone());
    let response = client.offload(next.run(Request::from_parts(parts, body))).await;
    // A stream holds its own answer, and its job holds the request.
    let Some(size) = response.body().size_hint().exact() else { return Ok(response) };
    Ok(response.map(|body| client.hold_answer(body, size)))
}
