//! Only the holder of an entry's lease may run its job or settle it.
//!
//! The ledger records which server holds a lease, and the lease lapses soon after that server dies. Within one server,
//! the map `held` keeps two tasks from taking the same entry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::Refusal;
use crate::clock::{self, Millis, SECOND};
use crate::crypto::random_id;
use crate::ledger::{self, Entry, Ledger, LedgerError, Reservation, State};

const LEASE_TERM: Millis = 5 * SECOND;
/// How long a failed write to the ledger is retried. By then the payment has expired.
const STALL_LIMIT: Duration = Duration::from_secs(300);
/// How long a failed write is retried for a call on a key, whose caller has no deadline of its own.
const KEY_STALL_LIMIT: Duration = Duration::from_secs(3);
const STALL_RETRY: Duration = Duration::from_millis(500);

pub(super) struct Leases {
    ledger: Arc<dyn Ledger>,
    holder: String,
    /// The entries that this server holds, each with the error that keeps it from being saved, if any.
    held: Mutex<HashMap<String, Option<LedgerError>>>,
}

pub(super) struct Lease<'a> {
    pub entry: Entry,
    hold: Hold<'a>,
}

/// An entry's place in [`Leases::held`], which is freed on drop.
struct Hold<'a> {
    leases: &'a Leases,
    id: String,
}

impl Leases {
    pub fn new(ledger: Arc<dyn Ledger>) -> Self {
        Self { ledger, holder: random_id(), held: Mutex::default() }
    }

    pub fn held(&self) -> MutexGuard<'_, HashMap<String, Option<LedgerError>>> {
        self.held.lock()
    }

    /// Whether some server is at work on the entry.
    pub fn is_busy(&self, entry: &Entry) -> bool {
        entry.lease_until > clock::now() || self.held().contains_key(&entry.id)
    }

    /// Fails while finished work waits for the ledger. More work could not be recorded, and so not charged for.
    pub fn check_not_stalled(&self) -> ledger::Result<()> {
        self.held().values().flatten().next().cloned().map_or(Ok(()), Err)
    }

    /// Returns once the ledger has failed to store this entry for as long as a call on a key may wait.
    pub async fn stalled(&self, id: &str) {
        let is_stalled = || self.held().get(id).is_some_and(Option::is_some);
        loop {
            let was_stalled = is_stalled();
            tokio::time::sleep(KEY_STALL_LIMIT).await;
            if was_stalled && is_stalled() {
                return;
            }
        }
    }

    /// Adds a new entry and leases it, or says what stood in the way.
    pub async fn reserve(&self, mut entry: Entry) -> ledger::Result<Result<Lease<'_>, Reservation>> {
        self.check_not_stalled()?;
        let Some(hold) = self.hold(&entry.id) else { return Ok(Err(Reservation::Taken)) };
        entry.lease_until = clock::now() + LEASE_TERM;
        Ok(match self.ledger.reserve(&entry, &self.holder).await? {
            Reservation::Made => Ok(Lease { entry, hold }),
            other => Err(other),
        })
    }

    /// Leases an existing entry, if nobody has it.
    pub async fn take(&self, id: &str) -> ledger::Result<Option<Lease<'_>>> {
        let Some(hold) = self.hold(id) else { return Ok(None) };
        let entry = self.ledger.lease(id, &self.holder, clock::now() + LEASE_TERM).await?;
        Ok(entry.map(|entry| Lease { entry, hold }))
    }

    pub async fn renew(&self) -> ledger::Result<()> {
        let ids: Vec<String> = self.held().keys().cloned().collect();
        if ids.is_empty() { Ok(()) } else { self.ledger.renew(ids, &self.holder, clock::now() + LEASE_TERM).await }
    }

    fn hold(&self, id: &str) -> Option<Hold<'_>> {
        let mut held = self.held();
        (!held.contains_key(id)).then(|| {
            held.insert(id.to_owned(), None);
            Hold { leases: self, id: id.to_owned() }
        })
    }
}

impl Lease<'_> {
    /// Stores the entry and keeps the lease. If this is the last step, the lease covers the delivery and then lapses.
    pub async fn save(&mut self, result: Option<Bytes>) -> Result<(), Refusal> {
        self.store(result, LEASE_TERM, STALL_LIMIT).await
    }

    /// Stores the entry as pending and possibly sent. Call it before each attempt to settle, so that after a crash it
    /// is known that money may have moved, and what it bought.
    pub async fn save_attempt(&mut self, result: Option<Bytes>) -> Result<(), Refusal> {
        if self.entry.may_be_sent {
            return Ok(());
        }
        (self.entry.state, self.entry.check_at, self.entry.may_be_sent) = (State::Pending, Some(clock::now()), true);
        let saved = self.save(result).await;
        self.entry.may_be_sent = false;
        saved
    }

    /// Stores a finished call on a key. If the ledger does not take it soon, the call fails and is not charged.
    pub async fn save_or_refund(&mut self, result: Option<Bytes>) -> Result<(), Refusal> {
        let Err(pending) = self.store(result, LEASE_TERM, KEY_STALL_LIMIT).await else { return Ok(()) };
        let Hold { leases, id } = &self.hold;
        let Some(error) = leases.held().get(id).cloned().flatten() else { return Err(pending) };
        self.release().await;
        // A write whose answer was lost may have been committed, so only the ledger can say what the key was charged.
        match leases.ledger.entry(id).await {
            Ok(Some(Entry { state: State::Settled, .. })) => Ok(()),
            Ok(_) => Err(Refusal::Unavailable(format!("the server's ledger cannot be written: {error}"))),
            Err(_) => Err(pending),
        }
    }

    /// Stores the entry and gives up the lease.
    pub async fn end(mut self) -> Result<(), Refusal> {
        self.store(None, 0, STALL_LIMIT).await
    }

    /// Deletes a reserved entry, which leaves its payment unused. If the ledger fails, a background task does it later.
    pub async fn release(&self) {
        let Hold { leases, id } = &self.hold;
        if let Err(error) = leases.ledger.release(id, &leases.holder).await {
            tracing::warn!(%error, id, "cannot release a reservation yet");
        }
    }

    /// Keeps trying through a full disk or a lock: the job has run or money has moved, and the record must not be lost.
    async fn store(&mut self, result: Option<Bytes>, term: Millis, limit: Duration) -> Result<(), Refusal> {
        let (Hold { leases, id }, give_up) = (&self.hold, Instant::now() + limit);
        loop {
            self.entry.lease_until = if term > 0 { clock::now() + term } else { 0 };
            let saved = leases.ledger.save(&self.entry, &leases.holder, result.clone()).await;
            let stalled_before = leases.held().insert(id.clone(), saved.clone().err()).flatten().is_some();
            match saved {
                Ok(true) => return Ok(()),
                Ok(false) => return Err(Refusal::Pending("another server has taken over the call".into())),
                Err(error) if Instant::now() > give_up => {
                    return Err(Refusal::Pending(format!("the server's ledger cannot be written: {error}")));
                }
                Err(error) if !stalled_before => {
                    tracing::error!(%error, id, "cannot write the ledger; sales are paused")
                }
                Err(_) => {}
            }
            tokio::time::sleep(STALL_RETRY).await;
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.leases.held().remove(&self.id);
    }
}
