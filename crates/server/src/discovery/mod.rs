//! How agents and catalogues learn what is here. All of it comes from the types and prices that serve the calls.

mod llms;
mod openapi;
mod operations;
mod routes;

pub(crate) use routes::router;
