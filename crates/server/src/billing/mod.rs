//! Charging for calls: prices an order, and hands it to the payment service with the caller's payment or key.

pub(crate) mod credits;
mod listing;
mod prices;

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
pub use prices::Price;
use tokio::time::Instant;
use tollbox_pay::ledger::Total;
use tollbox_pay::x402::{Listing, Offer, Payment};
use tollbox_pay::{PaymentMethod, PaymentService, Refusal, Sale, Settlement, Usdc, sha256};

use crate::admission::{CLIENT_TIMEOUT, Call, Caller, Rejection, Reply, Work};
use crate::native::describe_batch;
use crate::{ApiError, App, Route};

#[derive(Clone)]
pub struct Billing {
    pub(crate) payments: Arc<PaymentService>,
    prices: Vec<Price>,
    /// By resource. Catalogues list only these.
    listings: HashMap<&'static str, Arc<Listing>>,
}

impl Billing {
    /// Routes that `prices` leaves out cost their default.
    pub fn new(payments: Arc<PaymentService>, prices: &[Price]) -> Self {
        let listed = Route::ALL.into_iter().map(Route::describe).chain([describe_batch(), credits::describe()]);
        let listings = listed.map(|route| (route.path, listing::of(route))).collect();
        Self { payments, prices: prices.into(), listings }
    }

    pub fn price(&self, route: Route) -> Usdc {
        self.prices.iter().rfind(|price| price.route == route).map_or(route.default_price(), |price| price.amount)
    }

    /// What each route has taken, by the ledger.
    pub async fn takings(&self) -> Result<Vec<Total>, Refusal> {
        self.payments.totals_by_route().await
    }

    /// Whether a caller needs neither a payment nor a key.
    pub(crate) fn is_free(&self, routes: &[Route]) -> bool {
        self.payments.terms().is_some() && self.total(routes) == Usdc::ZERO
    }

    pub(crate) async fn sell(
        &self,
        app: &App,
        caller: &Caller,
        call: Call<'_>,
        accept: impl Future<Output = Result<Work, ApiError>>,
    ) -> Result<Reply, Rejection> {
        let Call { resource, routes, request, settle_first, .. } = call;
        let offer = self.offer(caller, resource, self.total(routes));
        let sale = async {
            // A payment comes before a key, so that a wallet carries on when the key's credit runs out.
            let (payment_method, paid_at) = match (self.payment(caller)?, &caller.key) {
                (Some(payment), _) => (payment_method(payment, &offer), Some(Instant::now())),
                (None, Some(secret)) => {
                    (PaymentMethod::Key { key: self.payments.authenticate(secret).await?, price: offer.price }, None)
                }
                (None, None) => return Err(self.unpaid(&offer).into()),
            };
            let order = order(caller, resource, request)?;
            let work = match call.check_room(app, &payment_method.payer()) {
                Ok(()) => accept.await.map(|work| work.into_paid(app, caller, resource, paid_at)),
                Err(full) => Err(full),
            };
            let answer_by = work.as_ref().map_or(Some(Instant::now() + CLIENT_TIMEOUT), |work| work.answer_by());
            let order = tollbox_pay::Order { settle_first, answer_by, ..order };
            self.payments.sell(order, payment_method, work.map_err(Rejection::from)).await
        };
        self.conclude(sale.await, caller, &offer)
    }

    fn total(&self, routes: &[Route]) -> Usdc {
        routes.iter().map(|&route| self.price(route)).sum()
    }

    fn offer(&self, caller: &Caller, resource: &str, price: Usdc) -> Offer {
        let base_url = if resource.starts_with('/') { &*caller.base_url } else { "" };
        Offer { url: format!("{base_url}{resource}"), price, listing: self.listings.get(resource).cloned() }
    }

    /// The x402 payment that came with the call, on a server that takes them.
    fn payment<'a>(&self, caller: &'a Caller) -> Result<Option<&'a Payment>, Refusal> {
        let payment = self.payments.terms().and(caller.payment.as_ref());
        payment.map(|payment| payment.as_ref().map_err(|fault| Refusal::Malformed(fault.clone()))).transpose()
    }

    fn unpaid(&self, offer: &Offer) -> ApiError {
        if self.payments.terms().is_none() {
            return no_key();
        }
        let message = format!("payment required: ${} in USDC over x402, or an API key", offer.price);
        ApiError::new(StatusCode::PAYMENT_REQUIRED, "payment_required", message)
    }

    /// Adds to a 402 what x402 says of it.
    fn conclude(&self, sale: Result<Sale, Rejection>, caller: &Caller, offer: &Offer) -> Result<Reply, Rejection> {
        sale.map(Reply::from).map_err(|mut rejection| {
            if let (Some(terms), StatusCode::PAYMENT_REQUIRED) = (self.payments.terms(), rejection.error.status) {
                rejection.challenge = Some(Box::new(offer.challenge(terms, &rejection.error.message)));
                if let (Some(reason), Some(Ok(payment))) = (rejection.not_settled.take(), &caller.payment) {
                    rejection.settlement = Some(Box::new(Settlement::failed(payment, terms.network, &reason)));
                }
            }
            rejection
        })
    }
}

fn payment_method(payment: &Payment, offer: &Offer) -> PaymentMethod {
    PaymentMethod::Payment { payment: Box::new(payment.clone()), offer: offer.clone() }
}

fn order(caller: &Caller, resource: &str, request: &[u8]) -> Result<tollbox_pay::Order, ApiError> {
    Ok(tollbox_pay::Order {
        route: resource.into(),
        request: sha256(request),
        idempotency_key: caller.idempotency_key()?,
        funds: None,
        settle_first: false,
        answer_by: None,
    })
}

pub(crate) fn no_key() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "unauthorized",
        "this call needs an API key, sent as `Authorization: Bearer KEY`",
    )
}
