//! Piston v2.

mod answer;
mod names;
mod request;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use serde_json::{Value, json};

use super::RUN;
use crate::door::{Caller, Order, Work};
use crate::http::{Shared, Whole, document};
use crate::{ApiError, App};

pub(super) fn router() -> Router<Arc<App>> {
    let refuse = |status, code, message| move || async move { word(ApiError::new(status, code, message)) };
    let read_only =
        refuse(StatusCode::FORBIDDEN, "forbidden", "the operator runs `tollbox languages install` for this");
    let routes = Router::new()
        .route("/runtimes", get(async |State(app): Shared| document(&json!(names::runtimes(&app.engine)))))
        .route("/packages", get(packages).post(read_only).delete(read_only))
        .route("/execute", post(execute))
        .route("/connect", get(socket::connect))
        .route("/{*rest}", any(refuse(StatusCode::NOT_FOUND, "not_found", "Not Found")));
    // The second is the public instance's.
    Router::new().nest("/api/v2", routes.clone()).nest("/api/v2/piston", routes)
}

async fn execute(State(app): Shared, caller: Caller, Whole(body): Whole) -> Response {
    let accept = async {
        let (name, plan) = request::accept(&app.engine, &body, true).await?;
        Ok(Work::job(plan, move |answer| answer::word(name, answer)))
    };
    let reply = app.admit(&caller, Order::new("/api/v2/execute", RUN, &body), accept).await;
    reply.map_or_else(|denial| denial.respond(word), IntoResponse::into_response)
}

async fn packages(State(app): Shared) -> Response {
    let package =
        |it: names::Runtime| json!({ "language": it.language, "language_version": it.version, "installed": true });
    document(&Value::from_iter(names::runtimes(&app.engine).into_iter().map(package)))
}

fn word(error: ApiError) -> Response {
    error.respond_with(&json!({ "message": error.message }))
}
