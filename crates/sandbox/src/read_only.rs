//! Files of the host that jobs read without a copy.
//!
//! A job can open any descriptor that it holds anew, through `/proc`, and it may be the user who owns the file. So the
//! descriptor comes from a read-only mount, through which neither the file nor its mode nor its times can change.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, openat};

use crate::error::{Context, Result};
use crate::{Disk, Entry, Extent, Host, Layout, ReadOnlyFile, Root};

const MOUNT_POINT: &str = "/input";

pub struct ReadOnlyFolder(OwnedFd);

impl ReadOnlyFolder {
    pub async fn mount(host: Arc<Host>, folder: &Path) -> Result<Self> {
        let (entries, disk) = (vec![(MOUNT_POINT.into(), Entry::Mount(folder.into()))], Disk { bytes: 1, files: 1 });
        let root = Root::open(host, Layout { entries, system_facts: false, disk, is_session: false }).await?;
        // The descriptor keeps the mount after its keeper has gone.
        crate::root::blocking(move || root.open_folder(MOUNT_POINT).map(Self)).await
    }

    /// Jobs are other users, so the file must be readable by all for `/dev/stdin` to work.
    pub fn open(&self, name: &str) -> Result<ReadOnlyFile> {
        let file = openat(&self.0, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).context("open an input")?;
        let file = fs::File::from(file);
        let length = file.metadata().context("measure an input")?.len();
        Ok(ReadOnlyFile(Extent { file: file.into(), offset: 0, length }))
    }
}
