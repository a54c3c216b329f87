//! Stored problems' test data, cached on this machine's disk by content.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use metrics::counter;
use moka::future::Cache;
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Result, internal};
use crate::suite::TestData;

/// So the tests of a problem that was deleted do not stay.
const KEEP_UNUSED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Where a job's test data comes from, if this machine lacks it.
pub trait DataSource: Send + Sync {
    /// Some of the bytes from `offset` on.
    fn read(&self, offset: u64) -> BoxFuture<'_, Result<Bytes>>;
}

#[derive(Clone)]
pub struct DataCache {
    pub(super) folder: PathBuf,
    max_bytes: u64,
    /// Holds nothing. It makes jobs that want the same data wait for one download.
    downloads: Cache<String, Arc<fs::File>>,
}

impl DataCache {
    pub fn new(data_dir: &Path, max_bytes: u64) -> Self {
        Self { folder: data_dir.join("problem-cache"), max_bytes, downloads: Cache::new(u64::MAX) }
    }

    /// The file stays readable if it is evicted meanwhile.
    pub async fn open(&self, data: &TestData, source: &dyn DataSource) -> Result<Arc<fs::File>> {
        if !data.digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(internal("the test data has no digest"));
        }
        let path = self.folder.join(&data.digest);
        let open = async {
            match fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()).map(|()| file)) {
                Ok(file) if file.metadata().is_ok_and(|it| it.len() == data.bytes) => Ok(file.into()),
                _ => self.download(&path, data.bytes, source).await.map(Arc::new),
            }
        };
        let file = self.downloads.try_get_with_by_ref(&data.digest, open).await;
        self.downloads.invalidate(&data.digest).await;
        file.map_err(|error| Arc::try_unwrap(error).unwrap_or_else(internal))
    }

    async fn download(&self, path: &Path, bytes: u64, source: &dyn DataSource) -> Result<fs::File> {
        counter!("tollbox_problem_fetches_total").increment(1);
        self.evict(bytes).await;
        fs::create_dir_all(&self.folder).map_err(cannot_cache)?;
        let (file, name) = tempfile::NamedTempFile::new_in(&self.folder).map_err(cannot_cache)?.into_parts();
        let (mut file, mut offset) = (tokio::fs::File::from_std(file), 0);
        while offset < bytes {
            let mut chunk = source.read(offset).await?;
            chunk.truncate((bytes - offset) as usize);
            if chunk.is_empty() {
                return Err(internal("the test data ends early"));
            }
            file.write_all(&chunk).await.map_err(cannot_cache)?;
            offset += chunk.len() as u64;
        }
        // After a power cut, a file that has its name must have its content.
        file.flush().await.and(file.sync_data().await).map_err(cannot_cache)?;
        name.persist(path).map_err(|error| cannot_cache(error.error))?;
        Ok(file.into_std().await)
    }

    /// Deletes what is long unused, and then the least recently used until there is `room`.
    pub async fn evict(&self, room: u64) {
        let (folder, mut left) = (self.folder.clone(), self.max_bytes.saturating_sub(room));
        let evict = move || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let described = |entry: fs::DirEntry| {
                let metadata = entry.metadata().ok()?;
                Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
            };
            let mut files = Vec::from_iter(entries.filter_map(described));
            files.sort();
            for (Reverse(used_at), size, path) in files {
                let unused_for = used_at.elapsed().unwrap_or_default();
                // A download goes on under a hidden name.
                let is_partial = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if unused_for > KEEP_UNUSED_FOR || size > left && !is_partial {
                    _ = fs::remove_file(path);
                } else {
                    left = left.saturating_sub(size);
                }
            }
        };
        _ = tokio::task::spawn_blocking(evict).await;
    }
}

fn cannot_cache(error: io::Error) -> Error {
    internal(format!("cannot cache a problem's tests: {error}"))
}
