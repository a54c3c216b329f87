//! The HTTP routes. Each dialect converts to and from the engine's types.

mod error;
mod http;
mod native;

pub use error::ApiError;
pub use http::serve;
pub use native::{Route, languages};
