//! Files that go into a sandbox, and files that come back.

use bytes::Bytes;
use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct File {
    /// Relative to the working directory, or absolute beneath `/tmp`.
    pub path: String,
    pub content: Bytes,
    pub executable: bool,
}

impl File {
    pub fn new(path: impl Into<String>, content: impl Into<Bytes>) -> Self {
        Self { path: path.into(), content: content.into(), executable: false }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wanted {
    /// Globs, written like [`File::path`]. Only regular files match.
    pub patterns: Vec<String>,
    /// The most bytes that the files and their names may take together.
    pub bytes: u64,
    /// Leave each file's content out.
    pub names_only: bool,
}

/// The job wrote these files, so they are untrusted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collected {
    pub files: Vec<File>,
    /// Some matching files were left out, because of the size limit or the search timeout.
    pub is_partial: bool,
}

impl Wanted {
    pub fn new(patterns: Vec<String>, bytes: u64) -> Self {
        Self { patterns, bytes, names_only: false }
    }

    /// Fails if a pattern is not a valid glob.
    pub fn check(&self) -> Result<(), globset::Error> {
        self.matcher().map(drop)
    }

    /// Matching takes linear time, whatever the patterns.
    pub(crate) fn matcher(&self) -> Result<impl Fn(&str) -> bool, globset::Error> {
        // Most jobs want one plain name or every file, which is not worth compiling.
        let is_glob = |pattern: &&String| *pattern != "**" && pattern.contains(['*', '?', '[', '{', '\\']);
        let with_wildcards = self.patterns.iter().filter(is_glob);
        let globs = with_wildcards.map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build());
        let globs = GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?;
        let is_named = |path: &str| self.patterns.iter().any(|it| it == path || it == "**" && !path.starts_with('/'));
        Ok(move |path: &str| is_named(path) || globs.is_match(path))
    }
}
