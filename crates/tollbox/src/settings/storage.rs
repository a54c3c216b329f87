//! Where things are stored.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tollbox_languages::Catalogue;

#[derive(Args, Clone)]
pub struct Storage {
    /// Holds everything that tollbox stores [default: ~/.local/share/tollbox]
    #[arg(long, global = true, env = "TOLLBOX_DATA_DIR", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

impl Storage {
    pub fn data_dir(&self) -> Result<PathBuf> {
        let folder = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("tollbox")));
        Ok(std::path::absolute(folder.context("there is no home folder; set --data-dir")?)?)
    }

    pub fn catalogue(&self) -> Result<Catalogue> {
        Ok(Catalogue::load(&self.data_dir()?.join("catalogue"))?)
    }
}
