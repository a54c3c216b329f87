//! The HTTP routes. Each dialect converts to and from the engine's types.

mod app;
mod discovery;
mod door;
mod error;
mod guard;
mod http;
pub mod mcp;
mod native;
mod peers;
mod playground;
mod shop;
pub mod submissions;

pub use app::App;
pub use error::ApiError;
pub use guard::{Guard, Rules};
pub use http::serve;
pub use native::{Route, languages};
pub use peers::judge0::{CallbackHost, Judge0};
pub use shop::{Price, Shop};
