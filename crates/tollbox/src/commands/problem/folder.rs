//! A folder, or a zip file of one, as people make them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, os};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use zip::ZipArchive;

use crate::commands::client::decode;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 100_000;
/// What systems and editors leave in folders, beside the names that start with a dot.
const LITTER: [&str; 4] = ["__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"];

#[derive(Clone)]
pub struct Folder {
    /// Where each name is on the disk. A folder's ends in a slash.
    paths: BTreeMap<String, PathBuf>,
    /// No link may lead out of this.
    top: Arc<Path>,
    unpacked: Option<Arc<TempDir>>,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let unpacked = if fs::metadata(path)?.is_dir() { None } else { Some(unzip(path)?) };
            let top = unpacked.as_ref().map_or(path, TempDir::path).canonicalize()?;
            anyhow::Ok(Self { paths: list(&top)?, top: top.into(), unpacked: unpacked.map(Arc::new) })
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn renamed(self, rename: impl Fn(&str) -> String) -> Self {
        self.with(self.paths.iter().map(|(name, path)| (rename(name), path.clone())))
    }

    /// Goes down while all there is is one folder, unless that is one to `keep`.
    pub fn unwrapped(self, keep: impl Fn(&str) -> bool) -> Self {
        match &self.entries()[..] {
            [only] if !self.has(only) && !keep(only) => self.inner(only).unwrapped(keep),
            _ => self,
        }
    }

    /// Empty if there is no such folder.
    pub fn inner(&self, name: &str) -> Self {
        let inside = self.paths.range(format!("{name}/\0")..format!("{name}0"));
        self.with(inside.map(|(inner, path)| (inner[name.len() + 1..].into(), path.clone())))
    }

    /// An entry as a folder: itself, or one that holds just that file.
    pub fn entry(&self, name: &str) -> Self {
        self.paths.get(name).map_or_else(|| self.inner(name), |path| self.with([(name.into(), path.clone())]))
    }

    fn with(&self, paths: impl IntoIterator<Item = (String, PathBuf)>) -> Self {
        Self { paths: BTreeMap::from_iter(paths), top: self.top.clone(), unpacked: self.unpacked.clone() }
    }

    /// The names of the files and folders right inside.
    pub fn entries(&self) -> Vec<String> {
        let names = BTreeSet::from_iter(self.paths.keys().filter_map(|path| path.split('/').next()));
        names.into_iter().map(String::from).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.paths.keys().map(String::as_str).filter(|name| !name.ends_with('/'))
    }

    pub fn has(&self, file: &str) -> bool {
        self.paths.contains_key(file)
    }

    pub fn path(&self, file: &str) -> Result<PathBuf> {
        let path = self.paths.get(file).and_then(|path| path.canonicalize().ok());
        let path = path.with_context(|| format!("there is no file {file}"))?;
        ensure!(path.starts_with(&self.top), "{file} is a link that leads out of its folder");
        Ok(path)
    }

    pub fn text(&self, file: &str) -> Result<String> {
        let bytes = fs::read(self.path(file)?).with_context(|| format!("cannot read {file}"))?;
        decode(&bytes, file)
    }
}

fn list(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let is_wanted = |name: &str| name == ".timelimit" || !name.starts_with('.') && !LITTER.contains(&name);
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(move |entry| is_wanted(&entry.file_name().to_string_lossy()));
    let mut files = BTreeMap::new();
    for entry in walk.build().skip(1) {
        let path = entry?.into_path();
        let name = path.strip_prefix(root)?.to_string_lossy();
        files.insert(format!("{name}{}", if path.is_dir() { "/" } else { "" }), path);
        ensure!(files.len() <= MAX_FILES, "it has more than {MAX_FILES} files");
    }
    Ok(files)
}

fn unzip(path: &Path) -> Result<TempDir> {
    let mut archive = ZipArchive::new(fs::File::open(path)?).context("it is neither a folder nor a zip file")?;
    ensure!(archive.len() <= MAX_FILES, "it has more than {MAX_FILES} files");
    let (folder, mut room, mut links) = (TempDir::new()?, MAX_UNPACKED_BYTES, Vec::new());
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        // Some Windows programs separate with backslashes.
        let name = entry.name()?.replace('\\', "/");
        if name.split('/').any(|part| part == "..") {
            bail!("the name `{}` leads out of it", name.escape_debug());
        }
        let target = folder.path().join(name.trim_start_matches('/'));
        if name.ends_with('/') {
            fs::create_dir_all(target)?;
            continue;
        }
        fs::create_dir_all(target.parent().unwrap_or(&target))?;
        if entry.is_symlink() {
            links.push((io::read_to_string(entry.take(4096))?, target));
            continue;
        }
        let size = io::copy(&mut entry.by_ref().take(room + 1), &mut fs::File::create(target)?)?;
        room = room.checked_sub(size).with_context(|| format!("it holds over {} GiB", MAX_UNPACKED_BYTES >> 30))?;
    }
    // Last, so that nothing is written through one.
    links.into_iter().try_for_each(|(original, link)| os::unix::fs::symlink(original, link))?;
    Ok(folder)
}
