//! The globs of the files that a caller asks to have back.

use tollbox_sandbox::Wanted;

use super::folder::within_work_dir;
use crate::blocking;
use crate::error::{Error, Result, quoted};

const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_BYTES: usize = 1024;
/// Compiling a byte of a glob takes as long as reading this many bytes of JSON.
const COMPILE_COST: usize = 256;

/// Returns the patterns as the sandbox takes them.
pub fn clean(asked: &[String]) -> Result<Vec<String>> {
    if asked.len() > MAX_PATTERNS || asked.iter().any(|pattern| pattern.len() > MAX_PATTERN_BYTES) {
        let limit = format!("`artifacts` is limited to {MAX_PATTERNS} patterns of {MAX_PATTERN_BYTES} bytes");
        return Err(Error::TooLarge(limit));
    }
    let clean = |pattern: &String| {
        let path = within_work_dir(pattern).trim_start_matches("./");
        if path.starts_with('/') && !path.starts_with("/tmp/") || path.split('/').any(|part| part == "..") {
            let pattern = quoted(pattern);
            return Err(Error::Invalid(format!("`artifacts` has `{pattern}`, outside the work folder and /tmp")));
        }
        Ok(if path.ends_with('/') { format!("{path}**") } else { path.into() })
    };
    asked.iter().map(clean).collect()
}

/// Compiles the patterns, which costs too much to do before payment.
pub async fn check_syntax(asked: &[String]) -> Result<()> {
    if asked.is_empty() {
        return Ok(());
    }
    let wanted = Wanted::new(clean(asked)?, 0);
    let checked = blocking::run(COMPILE_COST * wanted.patterns.concat().len(), move || wanted.check()).await?;
    checked.map_err(|fault| Error::Invalid(format!("`artifacts`: {}", quoted(&fault.to_string()))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::config())]

        #[test]
        fn patterns_stay_within_the_work_folder_and_tmp(pattern in r"(/|/box|/tmp|\.|\.\.|\./|\*|a|\{b,c\}){0,6}") {
            for pattern in clean(&[pattern]).unwrap_or_default() {
                prop_assert!(!pattern.starts_with('/') || pattern.starts_with("/tmp/"));
                prop_assert!(pattern.split('/').all(|part| part != ".."));
            }
        }
    }
}
