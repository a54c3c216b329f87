//! Files to bring back from a sandbox.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use crate::File;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wanted {
    /// Globs, written like [`File::path`]. Only regular files match.
    pub patterns: Vec<String>,
    /// What the files and their names may hold together.
    pub bytes: u64,
}

/// Written by the job, so untrusted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Collected {
    pub files: Vec<File>,
    /// Some that matched did not fit.
    pub is_partial: bool,
}

impl Wanted {
    /// Says what is wrong with a pattern, if anything is.
    pub fn check(&self) -> Result<(), String> {
        self.matcher().map(drop).map_err(|error| error.to_string())
    }

    /// Matching takes linear time, whatever the patterns.
    pub(crate) fn matcher(&self) -> Result<impl Fn(&str) -> bool, globset::Error> {
        // Most jobs want one plain name, which is not worth compiling.
        let wild = self.patterns.iter().filter(|pattern| pattern.contains(['*', '?', '[', '{', '\\']));
        let globs = wild.map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build());
        let globs = GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?;
        Ok(move |path: &str| self.patterns.iter().any(|pattern| pattern == path) || globs.is_match(path))
    }
}
