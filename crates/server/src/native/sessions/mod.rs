//! `/api/sessions` and `/api/snapshots`.

mod answers;
mod cells;
mod describe;
mod files;
mod lifecycle;
mod requests;
mod routes;

pub(crate) use describe::{describe_opening, endpoints};
pub(crate) use routes::router;
