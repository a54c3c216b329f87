//! `/api/problems`, and the problems that a job names.

mod answers;
mod lookup;
mod routes;
mod storing;

pub(crate) use lookup::named_in;
pub(crate) use routes::{PATH, endpoints, router};
pub use storing::store;
