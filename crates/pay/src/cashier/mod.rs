//! Sells one opaque result for one payment, or for a key's credit.
//!
//! `purchase` is the path of a call, `settlement` finds out whether money moved, `transition` says what state follows,
//! `lease` keeps each entry with one server, `trust` says who must pay before the work, and `upkeep` finishes what a
//! call or a crash left open.

mod lease;
mod purchase;
mod sale;
mod settlement;
#[cfg(test)]
mod tests;
mod transition;
mod trust;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use lease::Leases;
use purchase::Purchase;
use reqwest::Url;
pub use sale::{Delivery, Order, Sale, Settlement, Tender, Timing, Work};
use settlement::Bank;
use tokio::sync::{Mutex, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use crate::clock::{self, Millis};
use crate::ledger::{Grouping, Ledger, Refund, Total};
use crate::x402::{FacilitatorKey, Terms};
use crate::{Key, Notary, Rates, Refusal, keys};

/// Anyone may ask whether we are ready, so the answer is kept for a while.
const READINESS_KEPT: Duration = Duration::from_secs(2);

/// What it takes to accept x402 payments.
pub struct Selling {
    pub terms: Terms,
    /// `None` picks one that suits the network and `facilitator_key`.
    pub facilitator: Option<Url>,
    pub facilitator_key: Option<FacilitatorKey>,
    /// How long a settlement may take before it counts as unknown.
    pub facilitator_timeout: Duration,
    pub rpc_url: Option<Url>,
}

pub struct Cashier {
    ledger: Arc<dyn Ledger>,
    /// `None` on a server that takes keys alone.
    bank: Option<Bank>,
    leases: Leases,
    notary: Notary,
    rates: Rates,
    keep_results: Millis,
    readiness: Mutex<Option<(Instant, Result<(), String>)>>,
}

impl Cashier {
    /// Checks the set-up, and starts following up whatever the ledger has open.
    pub async fn open(
        ledger: Arc<dyn Ledger>,
        selling: Option<Selling>,
        keep_results: Duration,
    ) -> Result<Arc<Self>, String> {
        let cashier = Self::connect(ledger, selling, keep_results).await?;
        upkeep::start(&cashier);
        Ok(cashier)
    }

    async fn connect(
        ledger: Arc<dyn Ledger>,
        selling: Option<Selling>,
        keep_results: Duration,
    ) -> Result<Arc<Self>, String> {
        let unreadable = |error| format!("cannot read the ledger: {error}");
        let bank = match selling {
            Some(selling) => Some(Bank::connect(selling, ledger.network().await.map_err(unreadable)?).await?),
            None => None,
        };
        Ok(Arc::new(Self {
            notary: Notary::new(&ledger.receipt_seed().await.map_err(unreadable)?),
            leases: Leases::new(ledger.clone()),
            ledger,
            bank,
            rates: Rates::default(),
            keep_results: clock::millis(keep_results),
            readiness: Mutex::default(),
        }))
    }

    /// `None` on a server that takes keys alone.
    pub fn terms(&self) -> Option<&Terms> {
        self.bank.as_ref().map(|bank| &bank.terms)
    }

    pub fn notary(&self) -> &Notary {
        &self.notary
    }

    /// The live key that has this secret.
    pub async fn authenticate(&self, secret: &str) -> Result<Key, Refusal> {
        let key = self.ledger.key(&keys::id_of(secret)).await?;
        key.filter(|key| key.revoked_at.is_none()).ok_or(Refusal::UnknownKey)
    }

    /// The id under which credit can be bought for this secret, which the buyer may have just made up.
    pub async fn fundable(&self, secret: &str) -> Result<String, Refusal> {
        let id = keys::id_of(secret);
        match self.ledger.key(&id).await? {
            Some(Key { revoked_at: Some(_), .. }) => Err(Refusal::UnknownKey),
            Some(Key { balance: None, .. }) => Err(Refusal::UnfitKey("its calls are free already")),
            None if !keys::could_be_random(secret) => {
                Err(Refusal::UnfitKey("a new key needs 128 random bits, such as `openssl rand -hex 16` prints"))
            }
            _ => Ok(id),
        }
    }

    /// Does `work` at most once for `tender`, and releases its result only when that is paid for.
    ///
    /// `work` is the outcome of validating the request. Its error counts only after the ledger has been searched, so
    /// that a result once bought can always be had. Dropping this future does not stop a job that has started.
    pub async fn sell<W: Work>(
        self: &Arc<Self>,
        order: Order,
        tender: Tender,
        work: Result<W, W::Error>,
    ) -> Result<Sale, W::Error> {
        if let Tender::Key { key: Key { id, per_minute: Some(rate), .. }, .. } = &tender {
            self.rates.take(id, *rate, std::time::Instant::now())?;
        }
        let (answer_by, has_early_effects) = (order.answer_by, order.settle_first);
        let purchase = Purchase::new(self.clone(), order, tender, work)?;
        let (id, (caller, answer)) = (purchase.id().to_owned(), oneshot::channel());
        tokio::spawn(purchase.serve(caller).in_current_span());
        let answer = match answer_by {
            Some(deadline) => tokio::time::timeout_at(deadline, answer).await.ok(),
            // The caller has had such work's effects, so its charge waits for the ledger. The caller need not.
            None if has_early_effects => tokio::select! {
                answer = answer => Some(answer),
                () = self.leases.stalled(&id) => None,
            },
            None => Some(answer.await),
        };
        answer.and_then(Result::ok).unwrap_or_else(|| {
            let cause = match self.leases.check_flowing() {
                Ok(()) => "the call is not settled yet".into(),
                Err(error) => format!("the server's ledger cannot be written: {error}"),
            };
            Err(Refusal::Pending(cause).into())
        })
    }

    pub async fn refund(&self, refund: &Refund) -> Result<(), Refusal> {
        Ok(self.ledger.refund(refund).await?)
    }

    pub async fn takings(&self) -> Result<Vec<Total>, Refusal> {
        Ok(self.ledger.totals(Grouping::Route).await?)
    }

    /// Fails, saying why, if a payment could not be taken now.
    pub async fn ready(&self) -> Result<(), String> {
        if let Some(reason) = self.bank.as_ref().and_then(|bank| bank.facilitator.refusal()) {
            return Err(reason);
        }
        let mut last = self.readiness.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(at, _)| at.elapsed() < READINESS_KEPT) {
            return answer.clone();
        }
        let check = async {
            let ledger = self.leases.check_flowing().and(self.ledger.probe().await);
            ledger.map_err(|error| format!("the ledger cannot be written: {error}"))?;
            let Some(bank) = &self.bank else { return Ok(()) };
            bank.facilitator.supported().await.map(drop).map_err(|fault| format!("the facilitator failed: {fault}"))
        };
        let answer = check.await;
        last.insert((Instant::now(), answer)).1.clone()
    }

    /// Waits until no job or settlement is under way, as a server does before it stops.
    pub async fn drain(&self) {
        while !self.leases.held().is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
