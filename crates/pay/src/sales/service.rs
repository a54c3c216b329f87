//! The crate's entry point.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::time::Instant;
use tracing::Instrument;

use super::context::Context;
use super::maintenance;
use super::purchase::Purchase;
use super::sale::{Order, PaymentMethod, Sale, Work};
use super::settler::{StartError, X402Config};
use crate::ledger::{Grouping, Ledger, LedgerError, Refund, Total, Usage};
use crate::x402::{FacilitatorError, Terms};
use crate::{Days, Key, RateLimiter, ReceiptSigner, Refusal, clock, keys};

/// Anyone may ask whether the server is ready, and finding out costs a disk flush and a call to the facilitator.
const READINESS_CACHE_TIME: Duration = Duration::from_secs(2);

/// Why no payment can be taken now.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotReady {
    #[error("the ledger cannot be written: {0}")]
    Ledger(LedgerError),
    #[error("the facilitator failed: {0}")]
    Facilitator(FacilitatorError),
    /// The facilitator refuses the operator's key, allowance or rate.
    #[error("{0}")]
    AccountRefused(String),
}

pub struct PaymentService {
    pub(super) context: Arc<Context>,
    rate_limiter: RateLimiter,
    readiness: Mutex<Option<(Instant, Result<(), NotReady>)>>,
}

impl PaymentService {
    /// Checks the facilitator and the node, and starts following up whatever the ledger has open.
    ///
    /// With no `config`, the service takes only API keys.
    pub async fn open(
        ledger: Arc<dyn Ledger>,
        config: Option<X402Config>,
        keep_results: Duration,
    ) -> Result<Arc<Self>, StartError> {
        let service = Self::new(Context::connect(ledger, config, keep_results).await?);
        maintenance::start(&service.context);
        Ok(service)
    }

    pub(super) fn new(context: Context) -> Arc<Self> {
        Arc::new(Self { context: Arc::new(context), rate_limiter: RateLimiter::default(), readiness: Mutex::default() })
    }

    /// `None` on a server that takes only API keys.
    pub fn terms(&self) -> Option<&Terms> {
        self.context.settler.as_ref().map(|settler| &settler.terms)
    }

    pub fn receipt_signer(&self) -> &ReceiptSigner {
        &self.context.receipt_signer
    }

    /// The live key that has this secret.
    pub async fn authenticate(&self, secret: &str) -> Result<Key, Refusal> {
        self.key_by_secret(secret).await?.ok_or(Refusal::UnknownKey)
    }

    /// The key of this id, unless it is revoked or has expired.
    pub async fn live_key(&self, id: &str) -> Result<Key, Refusal> {
        self.context.ledger.key(id).await?.ok_or(Refusal::UnknownKey)?.if_live()
    }

    /// The id under which credit can be bought for this secret, which the buyer may have just made up.
    pub async fn fundable_key_id(&self, secret: &str) -> Result<String, Refusal> {
        match self.key_by_secret(secret).await? {
            Some(Key { balance: None, .. }) => Err(Refusal::UnfundableKey("its calls are free already")),
            Some(key) => Ok(key.id),
            None if keys::could_be_random(secret) => Ok(keys::hash_of(secret)),
            None => {
                Err(Refusal::UnfundableKey("a new key needs 128 random bits, such as `openssl rand -hex 16` prints"))
            }
        }
    }

    /// Fails if the secret is known and no longer works.
    async fn key_by_secret(&self, secret: &str) -> Result<Option<Key>, Refusal> {
        match self.context.ledger.key_by_secret(secret).await? {
            Some((_, Some(retired_at))) if retired_at <= clock::now() => Err(Refusal::ReplacedKey),
            found => found.map(|(key, _)| key.if_live()).transpose(),
        }
    }

    pub async fn usage(&self, key: &str, days: &Days) -> Result<Vec<Usage>, Refusal> {
        Ok(self.context.ledger.usage(Some(key), days).await?)
    }

    /// Does `work` at most once for `payment_method`, and releases its result only when that is paid for.
    ///
    /// `work` is the outcome of validating the request. Its error counts only after the ledger has been searched, so
    /// that a result once bought can always be had. Dropping this future does not stop a job that has started.
    pub async fn sell<W: Work>(
        &self,
        order: Order,
        payment_method: PaymentMethod,
        work: Result<W, W::Error>,
    ) -> Result<Sale, W::Error> {
        if let PaymentMethod::Key { key: Key { id, per_minute: Some(rate), .. }, .. } = &payment_method {
            self.rate_limiter.take(id, *rate, std::time::Instant::now())?;
        }
        let (answer_by, has_early_effects) = (order.answer_by, order.settle_first);
        let purchase = Purchase::new(self.context.clone(), order, payment_method, work)?;
        let (id, (caller, answer)) = (purchase.id().to_owned(), oneshot::channel());
        tokio::spawn(purchase.serve(caller).in_current_span());
        let answer = match answer_by {
            Some(deadline) => tokio::time::timeout_at(deadline, answer).await.ok(),
            // This work's effects have reached the caller, so its charge keeps waiting for the ledger. Answer without it.
            None if has_early_effects => tokio::select! {
                answer = answer => Some(answer),
                () = self.context.leases.stalled(&id) => None,
            },
            None => Some(answer.await),
        };
        answer.and_then(Result::ok).unwrap_or_else(|| {
            let cause = match self.context.leases.check_not_stalled() {
                Ok(()) => "the call is not settled yet".into(),
                Err(error) => format!("the server's ledger cannot be written: {error}"),
            };
            Err(Refusal::Pending(cause).into())
        })
    }

    pub async fn refund(&self, refund: &Refund) -> Result<(), Refusal> {
        Ok(self.context.ledger.refund(refund).await?)
    }

    pub async fn totals_by_route(&self) -> Result<Vec<Total>, Refusal> {
        Ok(self.context.ledger.totals(Grouping::Route, &Days::default()).await?)
    }

    /// Fails if a payment could not be taken now.
    pub async fn ready(&self) -> Result<(), NotReady> {
        if let Some(reason) = self.context.settler.as_ref().and_then(|settler| settler.facilitator.refusal()) {
            return Err(NotReady::AccountRefused(reason));
        }
        let mut last = self.readiness.lock().await;
        if let Some((_, answer)) = last.as_ref().filter(|(at, _)| at.elapsed() < READINESS_CACHE_TIME) {
            return answer.clone();
        }
        let answer = self.probe().await;
        *last = Some((Instant::now(), answer.clone()));
        answer
    }

    async fn probe(&self) -> Result<(), NotReady> {
        let Context { ledger, settler, leases, .. } = &*self.context;
        leases.check_not_stalled().and(ledger.probe().await).map_err(NotReady::Ledger)?;
        if let Some(settler) = settler {
            settler.facilitator.supported().await.map_err(NotReady::Facilitator)?;
        }
        Ok(())
    }

    /// Waits until no job or settlement is under way, as a server does before it stops.
    pub async fn drain(&self) {
        while !self.context.leases.held().is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
