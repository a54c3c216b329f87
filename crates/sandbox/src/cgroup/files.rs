//! A cgroup's control files.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use crate::error::{Context, Result};

/// The kernel gives one of these files whole in a single read, if it has no more than a page.
pub fn read(directory: &Path, file: &str) -> Result<String> {
    let mut page = [0; 4096];
    let length = fs::File::open(directory.join(file)).and_then(|mut file| file.read(&mut page));
    Ok(String::from_utf8_lossy(&page[..length.context(format_args!("read {}/{file}", directory.display()))?]).into())
}

pub fn write(directory: &Path, file: &str, value: &str) -> Result<()> {
    let opened = fs::File::options().write(true).open(directory.join(file));
    let written = opened.and_then(|mut file| file.write_all(value.as_bytes()));
    written.context(format_args!("write {value} to {}/{file}", directory.display()))
}
