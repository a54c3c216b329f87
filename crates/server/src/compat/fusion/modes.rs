//! What each of SandboxFusion's language names means here.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::compat::shared::table;

static MODES: LazyLock<BTreeMap<String, Mode>> = LazyLock::new(|| table(include_str!("languages.toml")));

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mode {
    pub language: String,
    /// The code is tests, for the language's framework.
    pub tests: bool,
    /// A failed build is reported as a failed run.
    pub one_stage: bool,
    /// A first line that the code may leave out.
    pub opening: String,
    pub compiler_args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What `env` makes the runtime print on standard error.
    pub notice: String,
}

impl Mode {
    pub fn named(name: &str) -> Self {
        let plain = || Self { language: name.into(), ..Self::default() };
        MODES.get(&name.trim().to_lowercase()).cloned().unwrap_or_else(plain)
    }
}

#[test]
fn every_mode_means_a_language() {
    crate::compat::shared::assert_in_catalogue(MODES.values().map(|mode| &mode.language));
}
