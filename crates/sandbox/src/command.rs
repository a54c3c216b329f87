//! What a sandboxed process runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
}

/// How a process starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Launch {
    /// Execute this command.
    Command(Command),
    /// Resume the sandbox's warm runtime, which reads these bytes from descriptor 3, to their end, and goes on.
    Resume(Vec<u8>),
}
