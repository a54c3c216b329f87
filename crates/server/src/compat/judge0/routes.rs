use std::sync::Arc;

use axum::routing::get;
use axum::{Extension, Router};

use super::error::Judge0Error;
use super::languages::Edition;
use super::service::Service;
use super::{create, info, show};
use crate::http::ApiError;

pub fn router() -> Router<Arc<Service>> {
    let routes = |edition| {
        info::router(edition)
            .route("/submissions", get(show::page).post(create::post::<false>))
            .route("/submissions/batch", get(show::many).post(create::post::<true>))
            .route(
                "/submissions/{token}",
                get(show::one).delete(async || Judge0Error(ApiError::invalid("delete not allowed"))),
            )
            .layer(Extension(edition))
    };
    routes(Edition::Ce).nest("/extra", routes(Edition::Extra))
}
