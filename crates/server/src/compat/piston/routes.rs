use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use serde_json::{Value, json};

use super::answer::{self, render_error};
use super::{names, request, socket};
use crate::admission::{Call, Caller, Work};
use crate::app::{App, AppState};
use crate::compat::shared::RUN;
use crate::http::{ApiError, RawBody, document};

pub fn router() -> Router<Arc<App>> {
    let refuse = |status, code, message| move || async move { render_error(ApiError::new(status, code, message)) };
    let read_only =
        refuse(StatusCode::FORBIDDEN, "forbidden", "the operator runs `tollbox languages install` for this");
    let routes = Router::new()
        .route("/runtimes", get(async |State(app): AppState| document(&json!(names::runtimes(&app.engine)))))
        .route("/packages", get(packages).post(read_only).delete(read_only))
        .route("/execute", post(execute))
        .route("/connect", get(socket::connect))
        .route("/{*rest}", any(refuse(StatusCode::NOT_FOUND, "not_found", "Not Found")));
    // The second is the public instance's.
    Router::new().nest("/api/v2", routes.clone()).nest("/api/v2/piston", routes)
}

async fn execute(State(app): AppState, caller: Caller, RawBody(body): RawBody) -> Response {
    let validate = || {
        let (name, job) = request::validate(&app.engine, &body, true)?;
        Ok(Work::job(job, move |answer| answer::render(name, answer)))
    };
    let reply = app.admit(&caller, Call::new("/api/v2/execute", RUN, &body), validate).await;
    reply.map_or_else(|rejection| rejection.respond(render_error), IntoResponse::into_response)
}

async fn packages(State(app): AppState) -> Response {
    let package =
        |it: names::Runtime| json!({ "language": it.language, "language_version": it.version, "installed": true });
    document(&Value::from_iter(names::runtimes(&app.engine).into_iter().map(package)))
}
