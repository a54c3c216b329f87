//! Sells one opaque result for one payment, or for a key's credit.
//!
//! `purchase` is the path of a call, `settlement` finds out whether money moved, `transition` says what state follows,
//! `lease` keeps each entry with one server, `trust` says who must pay before the work, and `upkeep` finishes what a
//! call or a crash left open.

mod lease;
mod maintenance;
mod purchase;
mod sale;
mod settler;
#[cfg(test)]
mod tests;
mod transition;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use lease::Leases;
use purchase::Purchase;
use reqwest::Url;
pub use sale::{Delivery, Order, PaymentMethod, Sale, Settlement, Timing, Work};
use settler::Settler;
use tokio::sync::{Mutex, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use crate::clock::{self, Millis};
use crate::ledger::{Grouping, Ledger, Refund, Total};
use crate::x402::{FacilitatorKey, Terms};
use crate::{Key, RateLimiter, ReceiptSigner, Refusal, keys};

/// Anyone may ask whether we are ready, so the answer is kept for a while.
const READINESS_CACHE_TIME: Duration = Duration::from_secs(2);

/// What it takes to accept x402 payments.
pub struct X402Config {
    pub terms: Terms,
    /// `None` picks one that suits the network and `facilitator_key`.
    pub facilitator: Option<Url>,
    pub facilitator_key: Option<FacilitatorKey>,
    /// How long a settlement may take before it counts as unknown.
    pub facilitator_timeout: Duration,
    pub rpc_url: Option<Url>,
}

pub struct PaymentService {
    ledger: Arc<dyn Ledger>,
    /// `None` on a server that takes keys alone.
    settler: Option<Settler>,
    leases: Leases,
    receipt_signer: ReceiptSigner,
    rate_limiter: RateLimiter,
    keep_results: Millis,
    readiness: Mutex<Option<(Instant, Result<(), String>)>>,
}

impl PaymentService {
    /// Checks the set-up, and starts following up whatever the ledger has open.
    pub async fn open(
        ledger: Arc<dyn Ledger>,
        config: Option<X402Config>,
        keep_results: Duration,
    ) -> Result<Arc<Self>, String> {
        let service = Self::connect(ledger, config, keep_results).await?;
        maintenance::start(&service);
        Ok(service)
    }

    async fn connect(
        ledger: Arc<dyn Ledger>,
        config: Option<X402Config>,
        keep_results: Duration,
    ) -> Result<Arc<Self>, String> {
        let unreadable = |error| format!("cannot read the ledger: {error}");
        let settler = match config {
            Some(config) => Some(Settler::connect(config, ledger.network().await.map_err(unreadable)?).await?),
            None => None,
        };
        Ok(Arc::new(Self {
            receipt_signer: ReceiptSigner::new(&ledger.receipt_seed().await.map_err(unreadable)?),
            leases: Leases::new(ledger.clone()),
            ledger,
            settler,
            rate_limiter: RateLimiter::default(),
            keep_results: clock::millis(keep_results),
            readiness: Mutex::default(),
        }))
    }

    /// `None` on a server that takes keys alone.
    pub fn terms(&self) -> Option<&Terms> {
        self.settler.as_ref().map(|settler| &settler.terms)
    }

    pub fn receipt_signer(&self) -> &ReceiptSigner {
        &self.receipt_signer
    }

    /// The live key that has this secret.
    pub async fn authenticate(&self, secret: &str) -> Result<Key, Refusal> {
        let key = self.ledger.key(&keys::id_of(secret)).await?;
        key.filter(|key| key.revoked_at.is_none()).ok_or(Refusal::UnknownKey)
    }

    /// The id under which credit can be bought for this secret, which the buyer may have just made up.
    pub async fn fundable_key_id(&self, secret: &str) -> Result<String, Refusal> {
        let id = keys::id_of(secret);
        match self.ledger.key(&id).await? {
            Some(Key { revoked_at: Some(_), .. }) => Err(Refusal::UnknownKey),
            Some(Key { balance: None, .. }) => Err(Refusal::UnfundableKey("its calls are free already")),
            None if !keys::could_be_random(secret) => {
                Err(Refusal::UnfundableKey("a new key needs 128 random bits, such as `openssl rand -hex 16` prints"))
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
        payment_method: PaymentMethod,
        work: Result<W, W::Error>,
    ) -> Result<Sale, W::Error> {
        if let PaymentMethod::Key { key: Key { id, per_minute: Some(rate), .. }, .. } = &payment_method {
            self.rate_limiter.take(id, *rate, std::time::Instant::now())?;
        }
        let (answer_by, has_early_effects) = (order.answer_by, order.settle_first);
        let purchase = Purchase::new(self.clone(), order, payment_method, work)?;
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
            let cause = match self.leases.check_not_stalled() {
                Ok(()) => "the call is not settled yet".into(),
                Err(error) => format!("the server's ledger cannot be written: {error}"),
            };
            Err(Refusal::Pending(cause).into())
        })
    }

    pub async fn refund(&self, refund: &Refund) -> Result<(), Refusal> {
        Ok(self.ledger.refund(refund).await?)
    }

    pub async fn totals_by_route(&self) -> Result<Vec<Total>, Refusal> {
        Ok(self.ledger.totals(Grouping::Route).await?)
    }

    /// Fails, saying why, if a payment could not be taken now.
    pub async fn ready(&self) -> Result<(), String> {
        if let Some(reason) = self.settler.as_ref().and_then(|settler| settler.facilitator.refusal()) {
            return Err(reason);
        }
        let mut last = self.readiness.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(at, _)| at.elapsed() < READINESS_CACHE_TIME) {
            return answer.clone();
        }
        let check = async {
            let ledger = self.leases.check_not_stalled().and(self.ledger.probe().await);
            ledger.map_err(|error| format!("the ledger cannot be written: {error}"))?;
            let Some(settler) = &self.settler else { return Ok(()) };
            settler.facilitator.supported().await.map(drop).map_err(|fault| format!("the facilitator failed: {fault}"))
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
