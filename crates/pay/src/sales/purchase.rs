//! The path of one paid call: look it up, check it, reserve, verify, run, store, settle, answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::lease::Lease;
use super::settler::Settler;
use super::{Delivery, Order, PaymentMethod, PaymentService, Sale, Settlement, Timing, Work, trust};
use crate::clock::{self, SECOND};
use crate::crypto::{random_id, sha256};
use crate::ledger::{Entry, Reservation, State, X402};
use crate::x402::{Offer, Payment};
use crate::{Receipt, Refusal, Usdc};

/// Facilitators refuse a payment that has less than this left to live.
const FACILITATOR_MARGIN: i64 = 6 * SECOND;
/// How often a copy looks whether the first has finished.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const MAX_PAUSE: Duration = Duration::from_millis(200);

const OTHER_REQUEST: &str = "this payment was made for another request; sign a new one";
const OTHER_REQUEST_SAME_KEY: &str = "this idempotency key or payment identifier was used for another request";
const EXPIRED: &str = "this payment has bought its result, which is no longer kept; sign a new one";

pub(super) struct Purchase<W: Work> {
    service: Arc<PaymentService>,
    /// The entry that this call makes, unless it finds one.
    draft: Entry,
    /// `None` for a call on a key.
    payment: Option<(Box<Payment>, Offer)>,
    /// Taken when it is run.
    work: Option<Result<W, W::Error>>,
    settle_first: bool,
    answer_by: Option<Instant>,
    checked_by: CheckedBy,
    /// The payer's earlier purchase of the same thing, which this call waits for.
    original: Option<String>,
    timing: Timing,
}

/// How far the payment has been checked.
#[derive(PartialEq)]
enum CheckedBy {
    None,
    Signature,
    Facilitator,
}

impl<W: Work> Purchase<W> {
    pub fn new(
        service: Arc<PaymentService>,
        order: Order,
        payment_method: PaymentMethod,
        work: Result<W, W::Error>,
    ) -> Result<Self, Refusal> {
        let Order { route, request, mut idempotency_key, funds, settle_first, answer_by } = order;
        let payer = payment_method.payer();
        let (id, amount, x402, payment) = match payment_method {
            PaymentMethod::Key { key, price } => (random_id(), key.balance.map_or(Usdc::ZERO, |_| price), None, None),
            PaymentMethod::Payment { payment, offer } => {
                let network = settler(&service)?.terms.network;
                let x402 = X402 { network, url: offer.url.clone(), transfer: payment.transfer.clone() };
                idempotency_key = idempotency_key.or(payment.identifier.clone());
                (payment.id(network), offer.price, Some(x402), Some((payment, offer)))
            }
        };
        let draft = Entry { x402, funds, idempotency_key, ..Entry::new(id, payer, amount, route, request) };
        let (work, timing) = (Some(work), Timing::default());
        Ok(Self {
            service,
            draft,
            payment,
            work,
            settle_first,
            answer_by,
            checked_by: CheckedBy::None,
            original: None,
            timing,
        })
    }

    pub fn id(&self) -> &str {
        &self.draft.id
    }

    /// Answers `caller`. If the caller leaves, the step under way is finished, and no other is begun.
    pub async fn serve(mut self, mut caller: oneshot::Sender<Result<Sale, W::Error>>) {
        let (service, id, mut pause) = (self.service.clone(), self.draft.id.clone(), FIRST_PAUSE);
        while !caller.is_closed() {
            let step = self.step(&service);
            tokio::pin!(step);
            let outcome = tokio::select! {
                outcome = &mut step => outcome,
                () = caller.closed() => tokio::join!(service.ledger.abandon(&id), step).1,
            };
            if let Some(answer) = outcome.transpose() {
                return drop(caller.send(answer));
            }
            tokio::time::sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// Gets as far as it can. `None` means that the ledger should be looked at again in a moment.
    async fn step(&mut self, service: &PaymentService) -> Result<Option<Sale>, W::Error> {
        if let Some(entry) = self.look_up().await? {
            return self.resume(service, entry).await;
        }
        if let Some(Err(invalid)) = self.work.take_if(|work| work.is_err()) {
            return Err(invalid);
        }
        self.check().await?;
        match service.leases.reserve(self.draft.clone()).await.map_err(Refusal::from)? {
            Ok(lease) => self.buy(lease).await.map(Some),
            Err(reservation) => Ok(self.handle_conflict(reservation).map(|()| None)?),
        }
    }

    /// The entry that answers this call: the payment's own, or else its twin's.
    async fn look_up(&mut self) -> Result<Option<Entry>, Refusal> {
        let ledger = &self.service.ledger;
        if let Some(ours) = &self.draft.x402
            && let Some(known) = ledger.entry(&self.draft.id).await?
        {
            // A settled payment is public, so it alone must unlock nothing.
            let is_copy = known.x402.as_ref().is_some_and(|it| it.transfer == ours.transfer);
            if !is_copy || !known.is_same_order(&self.draft) {
                return Err(Refusal::Reused(OTHER_REQUEST));
            }
            self.original = None;
            return match &known.served_by {
                Some(original) => ledger.entry(original).await.map_err(Refusal::from),
                None => Ok(Some(known)),
            };
        }
        let Some(original) = &self.original else { return Ok(None) };
        // A twin that comes to nothing leaves this call to pay for itself.
        let original = ledger
            .entry(original)
            .await?
            .filter(|original| !matches!(original.state, State::Failed | State::Contested));
        self.original = original.as_ref().map(|original| original.id.clone());
        Ok(original)
    }

    /// Checks a new payment's terms and signature, so that a forged one can neither hold a nonce nor claim a twin.
    async fn check(&mut self) -> Result<(), Refusal> {
        let Some((payment, offer)) = &self.payment else { return Ok(()) };
        let terms = settler(&self.service)?.terms;
        let time_left = self.answer_by.map_or(0, |deadline| clock::millis(deadline - Instant::now()));
        payment.check(&terms, offer.price, clock::now() + time_left + FACILITATOR_MARGIN)?;
        match self.checked_by {
            CheckedBy::None if payment.transfer.is_signed_by_payer(terms.network) => {
                self.checked_by = CheckedBy::Signature
            }
            CheckedBy::None => self.verify().await?,
            CheckedBy::Signature | CheckedBy::Facilitator => {}
        }
        Ok(())
    }

    async fn verify(&mut self) -> Result<(), Refusal> {
        let Some((payment, offer)) = self.payment.as_ref().filter(|_| self.checked_by != CheckedBy::Facilitator) else {
            return Ok(());
        };
        let verdict = settler(&self.service)?.facilitator.verify(offer, &payment.transfer);
        timed(&mut self.timing.facilitator, verdict).await?;
        self.checked_by = CheckedBy::Facilitator;
        Ok(())
    }

    /// Takes in why no reservation was made.
    fn handle_conflict(&mut self, reservation: Reservation) -> Result<(), Refusal> {
        match reservation {
            Reservation::Made | Reservation::Taken => {}
            Reservation::Revoked => return Err(Refusal::UnknownKey),
            Reservation::InsufficientCredit(balance) => {
                return Err(Refusal::InsufficientCredit { price: self.draft.amount, balance });
            }
            Reservation::Duplicate(original) if !original.is_same_order(&self.draft) => {
                return Err(Refusal::Reused(OTHER_REQUEST_SAME_KEY));
            }
            Reservation::Duplicate(original) => {
                // If the twin's result is on its way out, the buyer may have it already and want another.
                let is_named =
                    original.idempotency_key.is_some() && original.idempotency_key == self.draft.idempotency_key;
                let is_leaving = original.is_complete() && original.attended && original.lease_until > clock::now();
                if is_named || original.delivered || !is_leaving {
                    self.original = Some(original.id);
                }
            }
        }
        Ok(())
    }

    /// Carries a fresh reservation through.
    async fn buy(&mut self, mut lease: Lease<'_>) -> Result<Sale, W::Error> {
        let result = match self.before_settling().await {
            Ok(result) => result,
            Err(error) => {
                lease.release().await;
                return Err(error);
            }
        };
        if let Some(result) = &result {
            record(&mut lease.entry, result);
        }
        let Some((_, offer)) = &self.payment else { return self.charge_key(lease, result.unwrap_or_default()).await };
        lease.save_attempt(result.clone()).await?;
        timed(&mut self.timing.facilitator, settler(&self.service)?.settle(&mut lease.entry, offer)).await;
        self.service.start_retention(&mut lease.entry);
        if !lease.entry.is_paid_for() {
            let refusal = unpaid(&lease.entry);
            if lease.entry.state == State::Reserved {
                lease.save(None).await?;
                lease.release().await;
            } else {
                lease.end().await?;
            }
            return Err(refusal.into());
        }
        lease.save(None).await?;
        match result {
            Some(result) => Ok(self.sale(&lease.entry, result, false)),
            None => self.run_prepaid(lease).await,
        }
    }

    /// Makes final the price that the reservation took from a key.
    async fn charge_key(&self, mut lease: Lease<'_>, result: Bytes) -> Result<Sale, W::Error> {
        lease.entry.state = State::Settled;
        self.service.start_retention(&mut lease.entry);
        if self.settle_first {
            // A stream has been seen, or a submission stored, so the charge stands however late it is written.
            lease.save(Some(result.clone())).await?;
        } else {
            lease.save_or_refund(Some(result.clone())).await?;
        }
        Ok(self.sale(&lease.entry, result, false))
    }

    /// The steps whose failure costs the buyer nothing. Returns the result, unless the money has to come first.
    async fn before_settling(&mut self) -> Result<Option<Bytes>, W::Error> {
        let (service, payer) = (self.service.clone(), self.draft.payer.clone());
        if self.payment.is_some() {
            let facilitator = &settler(&service)?.facilitator;
            if let Some(reason) = facilitator.refusal() {
                return Err(Refusal::Unavailable(format!("x402 payments are stopped for now ({reason})")).into());
            }
            // Asked at once, so that calls which arrive later do not count against this one.
            let trusted = trust::may_run_first(&*service.ledger, &payer).await.map_err(Refusal::from)?;
            self.verify().await?;
            if let (true, Some(Ok(work))) = (self.settle_first || !trusted || facilitator.is_unproven(), &self.work) {
                return work.has_room(&payer).await.map(|()| None);
            }
        }
        self.run(None).await.map(Some)
    }

    async fn run(&mut self, settled: Option<Settlement>) -> Result<Bytes, W::Error> {
        let work = self.work.take().expect("running the work ends the purchase")?;
        timed(&mut self.timing.work, work.run(&self.draft.payer, settled)).await
    }

    /// Does the work for an entry that is paid already. If we fail, the payment stays good.
    async fn run_prepaid(&mut self, mut lease: Lease<'_>) -> Result<Sale, W::Error> {
        match self.run(self.settlement(&lease.entry)).await {
            Ok(result) => {
                record(&mut lease.entry, &result);
                self.service.start_retention(&mut lease.entry);
                lease.save(Some(result.clone())).await?;
                Ok(self.sale(&lease.entry, result, false))
            }
            Err(error) => {
                lease.end().await?;
                Err(Refusal::Pending(format!("the payment is settled, but the job could not run ({error})")).into())
            }
        }
    }

    /// Answers from an entry that an earlier call made, finishing it if nobody else will.
    async fn resume(&mut self, service: &PaymentService, entry: Entry) -> Result<Option<Sale>, W::Error> {
        if entry.is_complete() {
            let result = service.ledger.result(&entry.id).await.map_err(retry_later)?;
            if result.is_none() && self.original.take().is_some() {
                return Ok(None);
            }
            let result = result.ok_or(Refusal::Reused(EXPIRED))?;
            self.waive(&entry).await;
            return Ok(Some(self.sale(&entry, result, true)));
        }
        if matches!(entry.state, State::Failed | State::Contested | State::Unknown) {
            return Err(unpaid(&entry).into());
        }
        if service.leases.is_busy(&entry) {
            return Ok(service.leases.check_not_stalled().map(|()| None).map_err(retry_later)?);
        }
        if entry.state == State::Pending && entry.check_at > Some(clock::now()) {
            return Err(unpaid(&entry).into());
        }
        let Some(lease) = service.leases.take(&entry.id).await.map_err(retry_later)? else { return Ok(None) };
        if lease.entry.state == State::Settled && lease.entry.response.is_none() {
            self.waive(&entry).await;
            return self.run_prepaid(lease).await.map(Some);
        }
        Ok(service.follow_up(lease).await.map(|()| None)?)
    }

    /// Records that this payment got its twin's result, so that sending it again gets the same.
    async fn waive(&self, original: &Entry) {
        if self.original.is_none() || self.payment.is_none() {
            return;
        }
        let keep_until = original.keep_until.or(Some(clock::now().saturating_add(self.service.keep_results)));
        let (state, served_by) = (State::Waived, self.original.clone());
        let entry = Entry { state, served_by, keep_until, delivered: true, ..self.draft.clone() };
        if let Err(error) = self.service.ledger.waive(&entry).await {
            tracing::warn!(%error, id = entry.id, "cannot record a waived payment");
        }
    }

    fn settlement(&self, entry: &Entry) -> Option<Settlement> {
        self.payment.as_ref().zip(entry.x402.as_ref()).map(|((payment, _), paid)| {
            Settlement::new(payment, paid.network, Ok(entry.settled_in().unwrap_or_default()))
        })
    }

    fn sale(&self, entry: &Entry, body: Bytes, replayed: bool) -> Sale {
        let undelivered = (!entry.delivered).then(|| entry.id.clone());
        let delivery = Delivery { ledger: self.service.ledger.clone(), entry: undelivered, confirmed: false };
        let receipt = self.service.receipt_signer.sign(&Receipt::of(entry));
        Sale { body, receipt, settlement: self.settlement(entry), replayed, timing: self.timing, delivery }
    }
}

fn settler(service: &PaymentService) -> Result<&Settler, Refusal> {
    service.settler.as_ref().ok_or_else(|| Refusal::Malformed("this server takes API keys, not x402 payments".into()))
}

fn record(entry: &mut Entry, result: &Bytes) {
    (entry.response, entry.answered_at) = (Some(sha256(result)), Some(clock::now()));
}

/// The answer for an entry that is not paid for.
fn unpaid(entry: &Entry) -> Refusal {
    let reason = entry.reason.clone().unwrap_or_default();
    match entry.state {
        State::Failed => Refusal::NotSettled(reason),
        State::Contested => {
            Refusal::Pending("the payment's nonce was spent elsewhere, and the operator must check it".into())
        }
        State::Unknown => Refusal::Pending(format!(
            "it is not known whether the payment settled ({reason}), and the operator must check it"
        )),
        State::Reserved => Refusal::Unavailable(format!("the payment was not sent ({reason})")),
        _ => Refusal::Pending(format!("it is not known yet whether the payment settled ({reason})")),
    }
}

/// A ledger failure on an entry for which money may have moved.
fn retry_later(error: crate::ledger::LedgerError) -> Refusal {
    Refusal::Pending(format!("the server's ledger cannot be used: {error}"))
}

async fn timed<T>(total: &mut Duration, step: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let outcome = step.await;
    *total += start.elapsed();
    outcome
}
