//! SandboxFusion's `/run_code`.

mod answer;
mod modes;
mod request;
mod routes;

pub(super) use routes::router;
pub(crate) use routes::shed_load;
