#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The message names the field.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("unknown language `{}`; the nearest known are {}", quoted(.name), .nearest.join(", "))]
    UnknownLanguage { name: String, nearest: Vec<String> },
    #[error("{0} is not installed on this server; its operator can run `tollbox languages install {0}`")]
    NotInstalled(String),
    #[error("there is no environment `{}` on this server; {}", quoted(.name), other_environments(.installed))]
    UnknownEnvironment { name: String, installed: Vec<String> },
    #[error("no version of {language} matches `{}`; installed: {}", quoted(.requested), .installed.join(", "))]
    UnknownVersion { language: String, requested: String, installed: Vec<String> },
    #[error("cannot tell which function to call; set `function` to one of {}", .0.join(", "))]
    AmbiguousFunction(Vec<String>),
    #[error("the queue is full; try again shortly")]
    Overloaded,
    #[error("{0}; try again shortly")]
    Unavailable(&'static str),
    #[error(
        "the cases did not finish in the time that a paying client waits, and you were not charged; send fewer, or send \
         the call with a new payment, which is then taken first so that they run to their end"
    )]
    OutOfTime,
    #[error(transparent)]
    Sandbox(#[from] tollbox_sandbox::Error),
    #[error("{0}")]
    Internal(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// For a message that names a field, which is inside `parent`.
    pub fn within(self, parent: &str) -> Self {
        let nested = |message: String| message.replacen('`', &format!("`{parent}."), 1);
        match self {
            Self::Invalid(message) => Self::Invalid(nested(message)),
            Self::TooLarge(message) => Self::TooLarge(nested(message)),
            other => other,
        }
    }
}

/// As much of a caller's text as belongs in a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

fn other_environments(installed: &[String]) -> String {
    match installed {
        [] => "it has none, and its operator can run `tollbox env create dev`".into(),
        _ => format!("it has {}", installed.join(", ")),
    }
}

pub(crate) fn internal(cause: impl std::fmt::Display) -> Error {
    Error::Internal(cause.to_string())
}
