//! `tollbox keys`: API keys, and what they have used.

mod command;
mod lookup;
mod properties;
mod usage;

pub use command::Keys;
