use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{any, delete, get, post};

use super::errors::{InsideError, RestError};
use super::inside::{FILES_PATH, Inside};
use super::lifecycle::SANDBOXES;
use super::{filesystem, interpreter, lifecycle, listing, metrics, process, snapshots, transfer};
use crate::http::ApiError;
use crate::sessions::Sessions;

pub fn router() -> Router<Arc<Sessions>> {
    Router::new()
        .route(SANDBOXES, post(lifecycle::create).get(listing::list))
        .route("/v2/sandboxes", post(lifecycle::create).get(listing::list))
        .route("/sandboxes/{id}", get(lifecycle::show).delete(lifecycle::kill))
        .route("/sandboxes/{id}/timeout", post(lifecycle::set_timeout))
        .route("/sandboxes/{id}/connect", post(lifecycle::connect))
        .route("/v2/sandboxes/{id}/connect", post(lifecycle::connect))
        .route("/sandboxes/{id}/resume", post(lifecycle::connect))
        .route("/sandboxes/{id}/refreshes", post(lifecycle::connect))
        .route("/sandboxes/{id}/pause", post(lifecycle::pause))
        .route("/sandboxes/{id}/fork", post(lifecycle::fork))
        .route("/sandboxes/{id}/metrics", get(metrics::show))
        .route("/sandboxes/{id}/snapshots", post(snapshots::create))
        .route("/snapshots", get(snapshots::list))
        .route("/templates/{id}", delete(snapshots::delete))
        .route("/sandboxes/{id}/{*other}", any(async || RestError(not_served())))
        .route("/templates/{id}/{*other}", any(async || RestError(not_served())))
}

fn not_served() -> ApiError {
    ApiError::new(StatusCode::NOT_IMPLEMENTED, "not_found", "this server does not have that call")
}

/// For the requests that [`claim`](super::claim) has marked.
pub fn inside_router() -> Router<Arc<Sessions>> {
    Router::new()
        .route("/health", get(async |_: Inside| StatusCode::NO_CONTENT))
        .route(FILES_PATH, get(transfer::read).post(transfer::write))
        .route("/process.Process/Start", post(process::start))
        .route("/process.Process/Connect", post(process::connect))
        .route("/process.Process/List", post(process::list))
        .route("/process.Process/Update", post(process::update))
        .route("/process.Process/SendInput", post(process::send_input))
        .route("/process.Process/SendSignal", post(process::send_signal))
        .route("/process.Process/CloseStdin", post(process::close_stdin))
        .route("/filesystem.Filesystem/Stat", post(filesystem::stat))
        .route("/filesystem.Filesystem/MakeDir", post(filesystem::make_dir))
        .route("/filesystem.Filesystem/Move", post(filesystem::rename))
        .route("/filesystem.Filesystem/ListDir", post(filesystem::list_dir))
        .route("/filesystem.Filesystem/Remove", post(filesystem::remove))
        .route("/filesystem.Filesystem/WatchDir", post(filesystem::watch_dir))
        .route("/filesystem.Filesystem/CreateWatcher", post(filesystem::create_watcher))
        .route("/filesystem.Filesystem/GetWatcherEvents", post(filesystem::get_watcher_events))
        .route("/filesystem.Filesystem/RemoveWatcher", post(filesystem::remove_watcher))
        .route("/execute", post(interpreter::execute))
        .route("/contexts", post(interpreter::create_context).get(interpreter::list_contexts))
        .route("/contexts/{id}", delete(interpreter::remove_context))
        .route("/contexts/{id}/restart", post(interpreter::restart_context))
        .fallback(async |_: Inside| InsideError(not_served()))
}
