//! What Judge0's clients ask of a server before they use it.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde_json::{Value, json};

use super::languages::Edition;
use super::submission::{Bounds, MOST_RUNS, STACK_KB};
use super::verdict::{STATUSES, status};
use super::{LARGEST_BATCH, Reader, Refused, archive, callback, create};
use crate::http::{AppState, document};
use crate::{ApiError, App};

pub fn router(edition: Edition) -> Router<Arc<App>> {
    let page = |make: fn(&App, Edition) -> Value| {
        get(async move |State(app): AppState, _: Reader| document(&make(&app, edition)))
    };
    Router::new()
        .route("/about", page(|_, edition| about(edition)))
        .route("/config_info", page(|app, _| config(app)))
        .route("/statuses", page(|_, _| (1..=STATUSES.len()).map(status).collect()))
        .route("/languages", page(|app, edition| listed(app, edition, 2)))
        .route("/languages/all", page(|app, edition| listed(app, edition, 3)))
        .route("/languages/{id}", get(language))
        .route("/workers", get(workers))
        .route("/version", get(async move |_: Reader| edition.version()))
        .route("/authenticate", post(async |_: Reader| ()))
}

fn about(edition: Edition) -> Value {
    let maintainer = concat!("tollbox ", env!("CARGO_PKG_VERSION"));
    json!({ "version": edition.version(), "homepage": "", "source_code": "", "maintainer": maintainer })
}

/// The languages that are installed, by name.
fn installed(app: &App, edition: Edition) -> Vec<Value> {
    let mut all = Vec::new();
    for language in edition.languages() {
        let Ok(offer) = app.engine.language(&language.language) else { continue };
        let file = if language.script.is_some() {
            language.file.as_ref()
        } else {
            language.file.as_ref().and(Some(&offer.main))
        };
        all.extend(language.ids.iter().map(|id| {
            json!({
                "id": id, "name": language.name(&offer), "is_archived": false, "source_file": file,
                "compile_cmd": null, "run_cmd": null,
            })
        }));
    }
    all.sort_by_cached_key(|language| language["name"].to_string());
    all
}

/// Each with its first `fields`.
fn listed(app: &App, edition: Edition, fields: usize) -> Value {
    let brief = |language: &Value| Value::from_iter(language.as_object().cloned().into_iter().flatten().take(fields));
    installed(app, edition).iter().map(brief).collect()
}

async fn language(
    State(app): AppState,
    _: Reader,
    Extension(edition): Extension<Edition>,
    Path(id): Path<String>,
) -> Result<Response, Refused> {
    let found = installed(&app, edition).into_iter().find(|language| language["id"].as_u64() == id.parse().ok());
    Ok(document(
        &found.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "not_found", "no language here has this id"))?,
    ))
}

async fn workers(State(app): AppState, _: Reader, Extension(edition): Extension<Edition>) -> Result<Response, Refused> {
    let unfinished = app.judge0.store.backlog("").await.map_err(ApiError::internal)?.of_all;
    let available = app.engine.slots() as u64;
    let working = unfinished.min(available);
    Ok(document(&json!([{
        "queue": edition.version(), "size": unfinished - working, "available": available, "idle": available - working,
        "working": working, "paused": 0, "failed": 0,
    }])))
}

/// The SDK needs every one of these.
fn config(app: &App) -> Value {
    let Bounds { cpu_time, wall_time, memory, file_size, tasks } = Bounds::of(app.engine.policy());
    let limits = json!({
        "cpu_time_limit": cpu_time[0], "max_cpu_time_limit": cpu_time[1],
        "cpu_extra_time": 0.0, "max_cpu_extra_time": 0.0,
        "wall_time_limit": wall_time[0], "max_wall_time_limit": wall_time[1],
        "memory_limit": memory[0], "max_memory_limit": memory[1],
        "stack_limit": STACK_KB, "max_stack_limit": STACK_KB,
        "max_processes_and_or_threads": tasks, "max_max_processes_and_or_threads": tasks,
        "max_file_size": file_size[0], "max_max_file_size": file_size[1],
        "number_of_runs": 1, "max_number_of_runs": MOST_RUNS,
        "max_extract_size": archive::ROOM >> 10,
        "max_queue_size": create::MOST_WAITING[0],
        "max_submission_batch_size": LARGEST_BATCH,
        "enable_callbacks": app.judge0.callbacks.are_on(),
        "callbacks_max_tries": callback::TRIES, "callbacks_timeout": callback::TIMEOUT.as_secs_f64(),
        "submission_cache_duration": 0.0,
        "allowed_languages_for_compile_options": [],
    });
    let on = [
        "enable_additional_files",
        "enable_batched_submissions",
        "enable_command_line_arguments",
        "enable_compiler_options",
        "enable_wait_result",
    ];
    let off = [
        "allow_enable_network",
        "allow_enable_per_process_and_thread_memory_limit",
        "allow_enable_per_process_and_thread_time_limit",
        "enable_network",
        "enable_per_process_and_thread_memory_limit",
        "enable_per_process_and_thread_time_limit",
        "enable_submission_delete",
        "maintenance_mode",
        "redirect_stderr_to_stdout",
        "use_docs_as_homepage",
    ];
    on.into_iter().chain(off).fold(limits, |mut config, name| {
        config[name] = on.contains(&name).into();
        config
    })
}
