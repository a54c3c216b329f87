//! The path of one paid call: look it up, check it, reserve, verify, run, store, settle, answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::context::Context;
use super::lease::Lease;
use super::sale::{Delivery, Order, PaymentMethod, Sale, Settlement, Timing, Work};
use super::trust;
use crate::clock::{self, SECOND};
use crate::crypto::{random_id, sha256};
use crate::ledger::{Entry, LedgerError, Reservation, State, X402};
use crate::x402::{Offer, Payment};
use crate::{Receipt, Refusal, Usdc};

/// Facilitators refuse a payment that has less than this left to live.
const FACILITATOR_MARGIN: i64 = 6 * SECOND;
/// A duplicate call polls the ledger until the original has finished, with pauses that double between these two.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const MAX_PAUSE: Duration = Duration::from_millis(200);

const OTHER_REQUEST: &str = "this payment was made for another request; sign a new one";
const OTHER_REQUEST_SAME_KEY: &str = "this idempotency key or payment identifier was used for another request";
const EXPIRED: &str = "this payment has bought its result, which is no longer kept; sign a new one";
const OUT_OF_TIME: &str = "its job ran out of time, so it was never sent; sign a new one";

pub(super) struct Purchase<W: Work> {
    context: Arc<Context>,
    /// The entry that this call makes, unless it finds one.
    new_entry: Entry,
    /// `None` for a call on a key.
    payment: Option<(Box<Payment>, Offer)>,
    /// The job, or why the request is invalid. `None` once the job has started.
    work: Option<Result<W, W::Error>>,
    settle_first: bool,
    answer_by: Option<Instant>,
    checked_by: CheckedBy,
    /// The id of the payer's earlier purchase of the same thing, whose result this call waits for.
    original: Option<String>,
    timing: Timing,
}

/// Who has checked the payment so far. We check only a plain signature; the facilitator also checks the chain.
#[derive(PartialEq)]
enum CheckedBy {
    Nobody,
    Us,
    Facilitator,
}

impl<W: Work> Purchase<W> {
    pub fn new(
        context: Arc<Context>,
        order: Order,
        payment_method: PaymentMethod,
        work: Result<W, W::Error>,
    ) -> Result<Self, Refusal> {
        let Order { route, request, mut idempotency_key, funds, settle_first, answer_by } = order;
        let payer = payment_method.payer();
        let (id, amount, x402, payment) = match payment_method {
            PaymentMethod::Key { key, price } => (random_id(), key.balance.map_or(Usdc::ZERO, |_| price), None, None),
            PaymentMethod::Payment { payment, offer } => {
                let network = context.settler()?.terms.network;
                let x402 = X402 { network, url: offer.url.clone(), transfer: payment.transfer.clone() };
                idempotency_key = idempotency_key.or(payment.identifier.clone());
                (payment.id(network), offer.price, Some(x402), Some((payment, offer)))
            }
        };
        let new_entry = Entry { x402, funds, idempotency_key, ..Entry::new(id, payer, amount, route, request) };
        let (work, timing) = (Some(work), Timing::default());
        Ok(Self {
            context,
            new_entry,
            payment,
            work,
            settle_first,
            answer_by,
            checked_by: CheckedBy::Nobody,
            original: None,
            timing,
        })
    }

    pub fn id(&self) -> &str {
        &self.new_entry.id
    }

    /// Answers `caller`. If the caller leaves, the step under way is finished, and no other is begun.
    pub async fn serve(mut self, mut caller: oneshot::Sender<Result<Sale, W::Error>>) {
        let (context, id, mut pause) = (self.context.clone(), self.new_entry.id.clone(), FIRST_PAUSE);
        while !caller.is_closed() {
            let step = self.step(&context);
            tokio::pin!(step);
            let outcome = tokio::select! {
                outcome = &mut step => outcome,
                () = caller.closed() => tokio::join!(context.ledger.abandon(&id), step).1,
            };
            if let Some(answer) = outcome.transpose() {
                return drop(caller.send(answer));
            }
            tokio::time::sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    /// Tries to finish the purchase. `None` means that it waits on another call, and should be tried again shortly.
    async fn step(&mut self, context: &Context) -> Result<Option<Sale>, W::Error> {
        if let Some(entry) = self.look_up().await? {
            return self.resume(context, entry).await;
        }
        if let Some(Err(invalid)) = self.work.take_if(|work| work.is_err()) {
            return Err(invalid);
        }
        self.check().await?;
        match context.leases.reserve(self.new_entry.clone()).await.map_err(Refusal::from)? {
            Ok(lease) => self.buy(lease).await.map(Some),
            Err(reservation) => Ok(self.handle_conflict(reservation).map(|()| None)?),
        }
    }

    /// The entry that answers this call: the payment's own, or else the original that it duplicates.
    async fn look_up(&mut self) -> Result<Option<Entry>, Refusal> {
        let ledger = &self.context.ledger;
        if let Some(ours) = &self.new_entry.x402
            && let Some(known) = ledger.entry(&self.new_entry.id).await?
        {
            // A settled payment is public on the chain, so the whole request has to match too.
            let is_copy = known.x402.as_ref().is_some_and(|it| it.transfer == ours.transfer);
            if !is_copy || !known.is_same_order(&self.new_entry) {
                return Err(Refusal::Reused(OTHER_REQUEST));
            }
            self.original = None;
            return match &known.served_by {
                Some(original) => ledger.entry(original).await.map_err(Refusal::from),
                None => Ok(Some(known)),
            };
        }
        let Some(original) = &self.original else { return Ok(None) };
        // If the original's payment has failed, this call pays for itself.
        let original = ledger
            .entry(original)
            .await?
            .filter(|original| !matches!(original.state, State::Failed | State::Contested));
        self.original = original.as_ref().map(|original| original.id.clone());
        Ok(original)
    }

    /// Checks a new payment's terms and signature, so that a forged one can neither hold a nonce nor claim another's result.
    async fn check(&mut self) -> Result<(), Refusal> {
        let Some((payment, offer)) = &self.payment else { return Ok(()) };
        let terms = self.context.settler()?.terms;
        let time_left = self.answer_by.map_or(0, |deadline| clock::millis(deadline - Instant::now()));
        payment.check(&terms, offer.price, clock::now() + time_left + FACILITATOR_MARGIN)?;
        match self.checked_by {
            CheckedBy::Nobody if payment.transfer.is_signed_by_payer(terms.network) => self.checked_by = CheckedBy::Us,
            CheckedBy::Nobody => self.verify().await?,
            CheckedBy::Us | CheckedBy::Facilitator => {}
        }
        Ok(())
    }

    async fn verify(&mut self) -> Result<(), Refusal> {
        let Some((payment, offer)) = self.payment.as_ref().filter(|_| self.checked_by != CheckedBy::Facilitator) else {
            return Ok(());
        };
        let verdict = self.context.settler()?.facilitator.verify(offer, &payment.transfer);
        timed(&mut self.timing.facilitator, verdict).await?;
        self.checked_by = CheckedBy::Facilitator;
        Ok(())
    }

    /// Handles a reservation that was not made. `Ok` means that the purchase should be tried again.
    fn handle_conflict(&mut self, reservation: Reservation) -> Result<(), Refusal> {
        match reservation {
            Reservation::Made | Reservation::Taken => {}
            Reservation::Revoked => return Err(Refusal::UnknownKey),
            Reservation::InsufficientCredit(balance) => {
                return Err(Refusal::InsufficientCredit { price: self.new_entry.amount, balance });
            }
            Reservation::Duplicate(original) if !original.is_same_order(&self.new_entry) => {
                return Err(Refusal::Reused(OTHER_REQUEST_SAME_KEY));
            }
            Reservation::Duplicate(original) => {
                // If the original's result is being sent, the buyer may have it already and want a new run. Look again.
                let has_same_key =
                    original.idempotency_key.is_some() && original.idempotency_key == self.new_entry.idempotency_key;
                let is_being_sent = original.is_complete() && original.attended && original.lease_until > clock::now();
                if has_same_key || original.delivered || !is_being_sent {
                    self.original = Some(original.id);
                }
            }
        }
        Ok(())
    }

    /// Verifies, runs and settles a new reservation.
    async fn buy(&mut self, mut lease: Lease<'_>) -> Result<Sale, W::Error> {
        let result = match self.before_settling().await {
            Ok(result) => result,
            Err(error) if self.payment.is_some() && W::ran_out_of_time(&error) => {
                (lease.entry.state, lease.entry.reason) = (State::Failed, Some(OUT_OF_TIME.into()));
                lease.end().await?;
                return Err(error);
            }
            Err(error) => {
                lease.release().await;
                return Err(error);
            }
        };
        if let Some(result) = &result {
            record_answer(&mut lease.entry, result);
        }
        let Some((_, offer)) = &self.payment else { return self.charge_key(lease, result.unwrap_or_default()).await };
        lease.save_attempt(result.clone()).await?;
        timed(&mut self.timing.facilitator, self.context.settler()?.settle(&mut lease.entry, offer)).await;
        self.context.start_retention(&mut lease.entry);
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

    /// Stores a key's call as settled. The reservation has taken its price from the balance already.
    async fn charge_key(&self, mut lease: Lease<'_>, result: Bytes) -> Result<Sale, W::Error> {
        lease.entry.state = State::Settled;
        self.context.start_retention(&mut lease.entry);
        if self.settle_first {
            // A stream has been seen, or a submission stored, so the charge stands however late it is written.
            lease.save(Some(result.clone())).await?;
        } else {
            lease.save_or_refund(Some(result.clone())).await?;
        }
        Ok(self.sale(&lease.entry, result, false))
    }

    /// Verifies the payment and runs the job, which cost the buyer nothing if they fail.
    ///
    /// Returns `None`, and runs nothing, if the payment has to be settled first.
    async fn before_settling(&mut self) -> Result<Option<Bytes>, W::Error> {
        let (context, payer) = (self.context.clone(), self.new_entry.payer.clone());
        if self.payment.is_some() {
            let facilitator = &context.settler()?.facilitator;
            if let Some(reason) = facilitator.refusal() {
                return Err(Refusal::Unavailable(format!("x402 payments are stopped for now ({reason})")).into());
            }
            // Trust is judged before the slow verification, so that calls which arrive meanwhile do not count against it.
            let trusted = trust::may_run_first(&*context.ledger, &payer).await.map_err(Refusal::from)?;
            self.verify().await?;
            if let (true, Some(Ok(work))) = (self.settle_first || !trusted || facilitator.is_unproven(), &self.work) {
                return work.has_room(&payer).await.map(|()| None);
            }
        }
        self.run(None).await.map(Some)
    }

    async fn run(&mut self, settled: Option<Settlement>) -> Result<Bytes, W::Error> {
        let work = self.work.take().expect("running the work ends the purchase")?;
        timed(&mut self.timing.work, work.run(&self.new_entry.payer, settled)).await
    }

    /// Does the work for an entry that is paid already. If we fail, the payment stays good.
    async fn run_prepaid(&mut self, mut lease: Lease<'_>) -> Result<Sale, W::Error> {
        match self.run(self.settlement(&lease.entry)).await {
            Ok(result) => {
                record_answer(&mut lease.entry, &result);
                self.context.start_retention(&mut lease.entry);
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
    async fn resume(&mut self, context: &Context, entry: Entry) -> Result<Option<Sale>, W::Error> {
        if entry.is_complete() {
            let result = context.ledger.result(&entry.id).await.map_err(retry_later)?;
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
        if context.leases.is_busy(&entry) {
            return Ok(context.leases.check_not_stalled().map(|()| None).map_err(retry_later)?);
        }
        if entry.state == State::Pending && entry.check_at > Some(clock::now()) {
            return Err(unpaid(&entry).into());
        }
        let Some(lease) = context.leases.take(&entry.id).await.map_err(retry_later)? else { return Ok(None) };
        if lease.entry.state == State::Settled && lease.entry.response.is_none() {
            self.waive(&entry).await;
            return self.run_prepaid(lease).await.map(Some);
        }
        Ok(context.follow_up(lease).await.map(|()| None)?)
    }

    /// Records that this payment got the original's result, so that sending it again gets the same.
    async fn waive(&self, original: &Entry) {
        if self.original.is_none() || self.payment.is_none() {
            return;
        }
        let keep_until = original.keep_until.or(Some(clock::now().saturating_add(self.context.keep_results)));
        let (state, served_by) = (State::Waived, self.original.clone());
        let entry = Entry { state, served_by, keep_until, delivered: true, ..self.new_entry.clone() };
        if let Err(error) = self.context.ledger.waive(&entry).await {
            tracing::warn!(%error, id = entry.id, "cannot record a waived payment");
        }
    }

    fn settlement(&self, entry: &Entry) -> Option<Settlement> {
        self.payment.as_ref().zip(entry.x402.as_ref()).map(|((payment, _), paid)| {
            Settlement::succeeded(payment, paid.network, entry.settled_in().unwrap_or_default())
        })
    }

    fn sale(&self, entry: &Entry, body: Bytes, replayed: bool) -> Sale {
        let undelivered = (!entry.delivered).then(|| entry.id.clone());
        let delivery = Delivery { ledger: self.context.ledger.clone(), entry: undelivered, confirmed: false };
        let receipt = self.context.receipt_signer.sign(&Receipt::of(entry));
        Sale { body, receipt, settlement: self.settlement(entry), replayed, timing: self.timing, delivery }
    }
}

fn record_answer(entry: &mut Entry, result: &Bytes) {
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

/// Turns a ledger failure into the answer for an entry for which money may have moved.
fn retry_later(error: LedgerError) -> Refusal {
    Refusal::Pending(format!("the server's ledger cannot be used: {error}"))
}

async fn timed<T>(total: &mut Duration, step: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let outcome = step.await;
    *total += start.elapsed();
    outcome
}
