use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, post};

use super::describe::{EXEC, EXTEND, FILES, PAUSE, RESUME, RUN, SESSION, SESSIONS, SNAPSHOT, SNAPSHOTS, TAKE_SNAPSHOT};
use super::{cells, files, lifecycle};
use crate::sessions::Sessions;

pub fn router() -> Router<Arc<Sessions>> {
    Router::new()
        .route(SESSIONS, post(lifecycle::open).get(lifecycle::list))
        .route(SESSION, get(lifecycle::show).delete(lifecycle::delete))
        .route(RUN, post(cells::run))
        .route(EXEC, post(cells::exec))
        .route(&FILES.replace("/{path}", ""), get(files::read))
        .route(&FILES.replace("{path}", "{*path}"), get(files::read).put(files::write).delete(files::remove))
        .route(EXTEND, post(lifecycle::extend))
        .route(PAUSE, post(lifecycle::pause))
        .route(RESUME, post(lifecycle::resume))
        .route(TAKE_SNAPSHOT, post(lifecycle::snapshot))
        .route(SNAPSHOTS, get(lifecycle::list_snapshots))
        .route(SNAPSHOT, delete(lifecycle::delete_snapshot))
}
