//! What gateways and workers say to each other: MessagePack, with named fields.
//!
//! A reader ignores a field that it does not know. Any other change, to these types or to the engine's within them,
//! needs a new [`FORMAT`]. Each format has lanes of its own, so two releases can share a queue.

mod answer;
mod messages;

pub use messages::*;
