//! JSON kept as text. A tree of values would take 40 to 100 times the memory, and callers and programs choose the size.

mod node;
mod value;

pub use node::{Kind, Node, string_length};
pub use value::{Json, JsonError};
