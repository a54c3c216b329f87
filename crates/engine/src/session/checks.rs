//! The checks that come before a session is called.

use tollbox_sandbox::{File, SESSION_HOME};

use super::messages::Variables;
use crate::error::{Error, Result, quoted};
use crate::fences::inside_fence;
use crate::limits::MAX_FILES;
use crate::plan::{check_arguments, clean_path};

/// Fails unless a process could be given these. `field` names the words in the request.
pub fn check_command(field: &str, words: &[String], env: &Variables) -> Result<()> {
    check_arguments(field, words, &[], env)
}

/// Gives each file a plain name, relative to the home folder.
pub fn checked_files(mut files: Vec<File>) -> Result<Vec<File>> {
    if files.len() > MAX_FILES {
        return Err(Error::TooLarge(format!("`files` is limited to {MAX_FILES}")));
    }
    for (index, file) in files.iter_mut().enumerate() {
        let name = file.path.strip_prefix(SESSION_HOME).and_then(|rest| rest.strip_prefix('/')).unwrap_or(&file.path);
        file.path = clean_path(name)
            .map_err(|fault| Error::Invalid(format!("`files[{index}].name` (`{}`) {fault}", quoted(name))))?;
    }
    Ok(files)
}

/// Takes off a Markdown fence, and returns a warning if there was one.
pub fn unwrap_fence(field: &str, text: &mut String) -> Option<String> {
    *text = inside_fence(text)?.into();
    Some(format!("A Markdown fence was removed from around `{field}`."))
}
