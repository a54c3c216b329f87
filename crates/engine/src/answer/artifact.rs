//! Files that a caller asks to have back.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_sandbox::{Collected, File};

use super::clip::json_size;

/// Where a language's `plots` are saved. They come back under their bare names.
pub const PLOTS: &str = "/tmp/.tollbox/plots/";
/// Exists if a figure was drawn, and neither shown nor saved.
pub const UNSHOWN_PLOT: &str = "/tmp/.tollbox/unshown-plot";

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

    pub fn json_size(&self) -> usize {
        64 + self.media_type.len() + json_size(&self.name) + json_size(&self.content)
    }
}

/// Returns the artifacts that fit in `room` bytes of JSON, and whether any was left out.
pub fn fitting(Collected { files, is_partial }: Collected, mut room: usize) -> (Vec<Artifact>, bool) {
    let count = files.len();
    let fits = |artifact: &Artifact| room.checked_sub(artifact.json_size()).map(|left| room = left).is_some();
    let artifacts: Vec<_> = files.into_iter().map(Artifact::of).filter(fits).collect();
    let is_partial = is_partial || artifacts.len() < count;
    (artifacts, is_partial)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::config())]

        #[test]
        fn any_file_comes_back_whole_and_within_its_size(name: String, text: String, tail: Vec<u8>, is_text: bool) {
            let bytes = [text.as_bytes(), if is_text { &[] } else { &tail }].concat();
            let artifact = Artifact::of(File::new(name, bytes.clone()));
            prop_assert_eq!(artifact.bytes(), bytes);
            prop_assert!(serde_json::to_vec(&artifact).unwrap().len() <= artifact.json_size());
        }
    }
}
