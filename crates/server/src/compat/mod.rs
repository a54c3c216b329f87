//! Other services' APIs, so that their clients need only a new URL. `docs/peers.md` lists where we differ.

pub(crate) mod e2b;
mod fusion;
pub(crate) mod judge0;
mod piston;
mod shared;

use std::sync::Arc;

use axum::Router;
pub(crate) use fusion::shed_load;

use crate::app::App;

pub(crate) fn router(judge0: Arc<judge0::Service>) -> Router<Arc<App>> {
    piston::router().merge(judge0::router().with_state(judge0)).merge(fusion::router())
}
