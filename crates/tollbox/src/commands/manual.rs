//! Shell completions and manual pages, both made from the commands' own help.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

pub fn print_completions(mut command: Command, shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tollbox", &mut script);
    _ = io::stdout().write_all(&script);
    Ok(ExitCode::SUCCESS)
}

pub fn write_pages(command: Command, folder: &Path) -> Result<ExitCode> {
    clap_mangen::generate_to(command, folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
