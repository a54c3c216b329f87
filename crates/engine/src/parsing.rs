//! Source code is parsed before its job is queued or paid for, and that can take seconds. So only a few parses run at
//! once, and short sources have a lane of their own.

use std::sync::LazyLock;

use tokio::sync::Semaphore;

use crate::error::{Result, internal};

const SHORT: usize = 16 << 10;

pub(crate) async fn aside<T: Send + 'static>(
    size: usize,
    parse: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    static LANES: LazyLock<[Semaphore; 2]> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        [cores, cores.div_ceil(4)].map(Semaphore::new)
    });
    let place = LANES[usize::from(size > SHORT)].acquire().await.map_err(internal)?;
    // A caller who hangs up cannot stop a parse, so it keeps its place.
    tokio::task::spawn_blocking(move || (parse(), place).0).await.map_err(internal)?
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test]
    async fn long_parses_take_turns_and_hold_up_no_short_one() {
        let started = Arc::new(AtomicUsize::new(0));
        let (release, released) = std::sync::mpsc::channel::<()>();
        let released = Arc::new(std::sync::Mutex::new(released));
        for _ in 0..1000 {
            let (started, released) = (started.clone(), released.clone());
            tokio::spawn(aside(SHORT + 1, move || {
                started.fetch_add(1, Ordering::Relaxed);
                Ok(released.lock().unwrap().recv().is_ok())
            }));
        }
        tokio::task::yield_now().await;
        assert_eq!(aside(SHORT, || Ok(7)).await.unwrap(), 7);
        assert!(started.load(Ordering::Relaxed) <= std::thread::available_parallelism().unwrap().get());
        drop(release);
    }
}
