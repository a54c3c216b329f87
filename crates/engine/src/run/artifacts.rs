//! Files that a caller asks to have back.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::{Collected, File, WORK_DIR, Wanted};

use super::fit::json_size;
use crate::error::{Error, Result, quoted};

/// Where a language's `plots` are saved. They come back under their bare names.
pub(super) const PLOTS: &str = "/tmp/.tollbox/plots/";
const MOST_PATTERNS: usize = 100;
const LONGEST_PATTERN: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub name: String,
    pub media_type: String,
    pub encoding: Encoding,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Utf8,
    Base64,
}

impl Artifact {
    fn of(File { path, content, .. }: File) -> Self {
        let (encoding, content) = match std::str::from_utf8(&content) {
            Ok(text) if !text.contains('\0') => (Encoding::Utf8, text.into()),
            _ => (Encoding::Base64, BASE64_STANDARD.encode(content)),
        };
        let unknown = if encoding == Encoding::Utf8 { "text/plain" } else { "application/octet-stream" };
        let media_type = mime_guess::from_path(&path).first_raw().unwrap_or(unknown).into();
        Self { name: path.strip_prefix(PLOTS).unwrap_or(&path).into(), media_type, encoding, content }
    }

    pub fn bytes(&self) -> Vec<u8> {
        match self.encoding {
            Encoding::Utf8 => self.content.clone().into(),
            Encoding::Base64 => BASE64_STANDARD.decode(&self.content).unwrap_or_default(),
        }
    }

    pub(super) fn json_size(&self) -> usize {
        64 + self.media_type.len() + json_size(&self.name) + json_size(&self.content)
    }
}

/// Those that fit in `room` bytes of JSON, and whether any was left out.
pub(super) fn fitting(Collected { files, is_partial }: Collected, mut room: usize) -> (Vec<Artifact>, bool) {
    let count = files.len();
    let fits = |artifact: &Artifact| room.checked_sub(artifact.json_size()).map(|left| room = left).is_some();
    let artifacts: Vec<_> = files.into_iter().map(Artifact::of).filter(fits).collect();
    let is_partial = is_partial || artifacts.len() < count;
    (artifacts, is_partial)
}

/// The patterns as the sandbox takes them.
pub(super) fn patterns(asked: Vec<String>) -> Result<Vec<String>> {
    if asked.len() > MOST_PATTERNS || asked.iter().any(|pattern| pattern.len() > LONGEST_PATTERN) {
        let limit = format!("`artifacts` is limited to {MOST_PATTERNS} patterns of {LONGEST_PATTERN} bytes");
        return Err(Error::TooLarge(limit));
    }
    let clean = |pattern: &String| {
        let path = pattern.strip_prefix(WORK_DIR).and_then(|rest| rest.strip_prefix('/')).unwrap_or(pattern);
        let path = path.trim_start_matches("./");
        if path.starts_with('/') && !path.starts_with("/tmp/") || path.split('/').any(|part| part == "..") {
            let pattern = quoted(pattern);
            return Err(Error::Invalid(format!("`artifacts` has `{pattern}`, outside the work folder and /tmp")));
        }
        Ok(if path.ends_with('/') { format!("{path}**") } else { path.into() })
    };
    let wanted = Wanted { patterns: asked.iter().map(clean).collect::<Result<_>>()?, bytes: 0 };
    wanted.check().map_err(|fault| Error::Invalid(format!("`artifacts`: {}", quoted(&fault.to_string()))))?;
    Ok(wanted.patterns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_patterns_and_files_are_read_or_refused() {
        tollbox_fuzz::fuzz(&["out/**/*.{png,csv}", "/tmp/[a-z]?", "/box/x", "./"], 500, |bytes| {
            let text = String::from_utf8_lossy(bytes).into_owned();
            for pattern in patterns(vec![text.clone()]).unwrap_or_default() {
                assert!(!pattern.starts_with('/') || pattern.starts_with("/tmp/"));
            }
            let artifact = Artifact::of(File::new(text, bytes.to_vec()));
            assert_eq!(artifact.bytes(), bytes);
            assert!(serde_json::to_vec(&artifact).unwrap().len() <= artifact.json_size());
        });
    }
}
