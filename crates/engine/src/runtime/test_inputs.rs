//! A stored problem's large inputs, each in a file of its own, which a submission reads without a copy.
//!
//! The problem's own file cannot serve, since it holds the expected outputs too. Making and freeing a sealed copy for
//! each run takes a millisecond for each MiB.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tollbox_sandbox::{Content, Extent, Host, ReadOnlyFile, ReadOnlyFolder};

use super::test_data::DataCache;
use crate::error::{Result, internal};

/// A process that is given a descriptor is prepared anew, which costs as much as copying this.
const MIN_BYTES: u64 = 2 << 20;

/// For one job.
pub struct TestInputs {
    cache: DataCache,
    host: Arc<Host>,
    digest: String,
    folder: OnceCell<ReadOnlyFolder>,
}

impl TestInputs {
    pub fn new(cache: DataCache, host: Arc<Host>, digest: String) -> Self {
        Self { cache, host, digest, folder: OnceCell::new() }
    }

    /// The same bytes, in the form that is cheapest to give to a process.
    pub async fn share(&self, input: Content) -> Content {
        match &input {
            Content::Extent(extent) if extent.length >= MIN_BYTES => self.open(extent).await.map_or_else(
                |error| {
                    tracing::warn!(%error, "an input is copied, since it cannot be cached by itself");
                    input.clone()
                },
                Content::ReadOnly,
            ),
            _ => input,
        }
    }

    async fn open(&self, extent: &Extent) -> Result<ReadOnlyFile> {
        // A job can read the name, and the offset would tell it the length of the expected outputs before it.
        let name = format!("{:x}", Sha256::digest(format!("{} {} {}", self.digest, extent.offset, extent.length)));
        let (path, extent) = (self.cache.folder.join(&name), extent.clone());
        if fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_err() {
            self.cache.evict(extent.length).await;
            tokio::task::spawn_blocking(move || store(&extent, &path)).await.map_err(internal)?.map_err(internal)?;
        }
        let folder = self.folder.get_or_try_init(|| ReadOnlyFolder::mount(self.host.clone(), &self.cache.folder));
        Ok(folder.await?.open(&name)?)
    }
}

fn store(extent: &Extent, path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // The file is readable by all, so its folder keeps the host's other users out.
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    extent.copy_to(&file)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o444))?;
    // After a power cut, a file that has its name must have its content.
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
