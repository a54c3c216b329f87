//! Piston v2.

mod answer;
mod names;
mod request;
mod routes;
mod socket;

pub(super) use routes::router;
