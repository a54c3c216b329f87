//! A cgroup's control files.

use std::fs;
use std::path::Path;

use crate::error::{Context, Result};

pub fn read(directory: &Path, file: &str) -> Result<String> {
    fs::read_to_string(directory.join(file)).context(format_args!("read {}/{file}", directory.display()))
}

pub fn write(directory: &Path, file: &str, value: &str) -> Result<()> {
    fs::write(directory.join(file), value).context(format_args!("write {value} to {}/{file}", directory.display()))
}
