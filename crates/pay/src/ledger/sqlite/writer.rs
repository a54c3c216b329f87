//! One thread does all the writing, and commits together whatever is waiting, so that many calls share one disk flush.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::ledger::{LedgerError, Result};

/// How long a lazy write waits for others to share its transaction.
const LINGER: Duration = Duration::from_millis(20);
const MAX_BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Durability {
    /// No caller waits for the write, so it may be held back to share a transaction.
    Lazy,
    /// The write survives a crash of the server, though not a power cut.
    Prompt,
    /// The write is flushed to the disk before it returns.
    Durable,
}

/// Runs in the batch's transaction, and returns the function that answers its caller after the commit.
type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<Reply> + Send>;
type Reply = Box<dyn FnOnce()>;

struct Write {
    durability: Durability,
    change: Change,
    failed: oneshot::Sender<LedgerError>,
}

pub(super) struct Writer(mpsc::Sender<Write>);

impl Writer {
    pub fn start(mut connection: Connection) -> std::io::Result<Self> {
        let (sender, writes) = mpsc::channel();
        std::thread::Builder::new().name("ledger".into()).spawn(move || {
            let mut flushing = true;
            while let Some(batch) = gather(&writes) {
                let durable = batch.iter().any(|write| write.durability == Durability::Durable);
                let (changes, callers): (Vec<_>, Vec<_>) = batch.into_iter().map(|it| (it.change, it.failed)).unzip();
                match set_flushing(&connection, &mut flushing, durable).and_then(|()| commit(&mut connection, changes))
                {
                    Ok(replies) => replies.into_iter().for_each(|reply| reply()),
                    Err(error) => {
                        let error = LedgerError::from(error);
                        callers.into_iter().for_each(|caller| drop(caller.send(error.clone())));
                    }
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let ((done, value), (failed, error)) = (oneshot::channel(), oneshot::channel());
        let change: Change = Box::new(move |connection| {
            let value = change(connection)?;
            Ok(Box::new(move || drop(done.send(value))))
        });
        // If the thread is gone, both channels close.
        drop(self.0.send(Write { durability, change, failed }));
        match value.await {
            Ok(value) => Ok(value),
            Err(_) => Err(error.await.unwrap_or(LedgerError("its writer has stopped".into()))),
        }
    }
}

fn gather(writes: &mpsc::Receiver<Write>) -> Option<Vec<Write>> {
    let mut batch = vec![writes.recv().ok()?];
    let deadline = Instant::now() + LINGER;
    while batch.len() < MAX_BATCH && batch.last()?.durability == Durability::Lazy {
        let Ok(write) = writes.recv_timeout(deadline.saturating_duration_since(Instant::now())) else { break };
        batch.push(write);
    }
    batch.extend(writes.try_iter().take(MAX_BATCH));
    Some(batch)
}

fn set_flushing(connection: &Connection, flushing: &mut bool, wanted: bool) -> rusqlite::Result<()> {
    if *flushing != wanted {
        connection.pragma_update(None, "synchronous", if wanted { "FULL" } else { "NORMAL" })?;
        *flushing = wanted;
    }
    Ok(())
}

/// All or nothing: what fails one change (a full disk, a lock) would fail them all.
fn commit(connection: &mut Connection, changes: Vec<Change>) -> rusqlite::Result<Vec<Reply>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let replies = changes.into_iter().map(|change| change(&transaction)).collect::<rusqlite::Result<_>>()?;
    transaction.commit()?;
    Ok(replies)
}
