//! The HTTP routes. Each dialect converts to and from the engine's types.

mod admission;
mod app;
mod billing;
mod compat;
mod discovery;
mod error;
mod guard;
mod http;
pub mod mcp;
mod native;
mod playground;
pub mod submissions;

pub use app::App;
pub use billing::{Billing, Price};
pub use compat::judge0::{CallbackHost, Judge0};
pub use error::ApiError;
pub use guard::{Guard, Rules};
pub use http::serve;
pub use native::{Route, languages};
