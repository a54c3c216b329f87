//! Builds, kept by everything that went into them. They live in our memory, and a run gets only a copy.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tollbox_sandbox::File;

use crate::answer::{Outcome, Status};
use crate::error::{Result, internal};

type Build = (Outcome, Vec<File>);

#[derive(Clone)]
pub struct BuildCache(moka::future::Cache<[u8; 32], Build>);

impl BuildCache {
    pub fn new(bytes: u64) -> Self {
        let weigh = |_: &_, (outcome, files): &Build| {
            let files: usize = files.iter().map(|file| file.path.len() + file.content.len()).sum();
            let messages = outcome.compile.as_ref().map_or(0, |compile| compile.stdout.len() + compile.stderr.len());
            u32::try_from(1024 + files + messages + outcome.stderr.len()).unwrap_or(u32::MAX)
        };
        let cache = moka::future::Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
        Self(cache.max_capacity(bytes).weigher(weigh).build())
    }

    /// Equal builds in flight are done once. If its caller leaves, one of those who wait takes over.
    pub async fn get(&self, inputs: impl Hash, build: impl Future<Output = Result<Build>>) -> Result<Build> {
        let mut key = Key(Sha256::new());
        inputs.hash(&mut key);
        let key = key.0.finalize().into();
        let built =
            self.0.try_get_with(key, build).await.map_err(|error| Arc::try_unwrap(error).unwrap_or_else(internal))?;
        // A failure may not be the source's: a limit is hit on a busy day, and a compiler whose child was killed from
        // outside exits as it does for a syntax error.
        if built.0.status != Status::Ok || built.0.limit.is_some() {
            self.0.invalidate(&key).await;
        }
        // Eviction is otherwise put off, and the cache could hold many times its size.
        if built.1.iter().map(|file| file.content.len()).sum::<usize>() > 1 << 20 {
            self.0.run_pending_tasks().await;
        }
        Ok(built)
    }
}

/// A collision would run the wrong program, so the hash is a cryptographic one.
struct Key(Sha256);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_ne_bytes(std::array::from_fn(|index| self.0.clone().finalize()[index]))
    }
}
