//! `tollbox keys`: API keys, and what they have used.

mod command;
mod properties;
mod usage;

pub use command::Keys;
