use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use tokio::time::Instant;
use tollbox_engine::{Engine, Extras};
use tollbox_pay::ledger::Total;
use tollbox_pay::x402::{Listing, Offer, Payment};
use tollbox_pay::{PaymentMethod, PaymentService, Refusal, Restrictions, Sale, Settlement, Usdc, sha256};

use super::listing;
use super::prices::{Item, Price};
use super::profile::Profile;
use super::surcharge::Surcharge;
use crate::admission::{CLIENT_TIMEOUT, Call, Caller, Rejection, Reply, Work};
use crate::http::ApiError;
use crate::route::Route;
use crate::schema::Description;

#[derive(Clone)]
pub struct Billing {
    pub(crate) payments: Arc<PaymentService>,
    prices: Vec<Price>,
    included_cases: u32,
    pub(crate) profile: Arc<Profile>,
    /// By resource. Catalogues list only these.
    listings: HashMap<&'static str, Arc<Listing>>,
}

impl Billing {
    /// Routes that `prices` leaves out cost their default.
    pub fn new(payments: Arc<PaymentService>, prices: &[Price], included_cases: u32, profile: Profile) -> Self {
        Self { payments, prices: prices.into(), included_cases, profile: profile.into(), listings: HashMap::new() }
    }

    /// Puts each route's and each MCP tool's description in its challenges.
    pub(crate) fn listing(
        self,
        routes: impl Iterator<Item = Description>,
        tools: impl Iterator<Item = Description>,
    ) -> Self {
        let routes = routes.map(|route| (route.path, listing::of_route(route)));
        let tools = tools.map(|tool| (tool.path, listing::of_tool(tool)));
        Self { listings: routes.chain(tools).collect(), ..self }
    }

    pub fn price(&self, route: Route) -> Usdc {
        self.price_for(Item::Call(route))
    }

    /// For a minute, for each GiB begun.
    pub fn session_price(&self) -> Usdc {
        self.price_for(Item::Session)
    }

    pub(crate) fn surcharge(&self) -> Surcharge {
        let [per_case, per_allowance] = [Item::Case, Item::Limits].map(|item| self.price_for(item));
        Surcharge { included_cases: self.included_cases.into(), per_case, per_allowance }
    }

    fn price_for(&self, item: Item) -> Usdc {
        self.prices.iter().rfind(|price| price.item == item).map_or(item.default_price(), |price| price.amount)
    }

    /// What each route has taken, by the ledger.
    pub async fn takings(&self) -> Result<Vec<Total>, Refusal> {
        self.payments.totals_by_route().await
    }

    /// Whether a caller needs neither a payment nor a key.
    pub(crate) fn is_free(&self, routes: &[Route]) -> bool {
        self.payments.terms().is_some() && self.total(routes) == Usdc::ZERO
    }

    pub(crate) fn gives_away(&self, call: &Call) -> bool {
        self.payments.terms().is_some() && self.price_of(call) == Usdc::ZERO
    }

    fn price_of(&self, call: &Call) -> Usdc {
        let minutes = self.session_price().times(call.session_minutes);
        Self::payable([self.price_of_jobs(call.routes, &call.extras), minutes].into_iter().sum())
    }

    /// Before any rounding up to [the least payment](Self::payable).
    pub(crate) fn price_of_jobs(&self, routes: &[Route], extras: &[Extras]) -> Usdc {
        extras.iter().map(|&job| self.surcharge().of(job)).chain([self.total(routes)]).sum()
    }

    /// What a call at this price is charged. A surcharge alone, on a free route, may be less than a facilitator takes.
    pub(crate) fn payable(price: Usdc) -> Usdc {
        if price == Usdc::ZERO { price } else { price.max(Usdc::MIN_PAYMENT) }
    }

    pub(crate) async fn sell(
        &self,
        engine: &Arc<Engine>,
        caller: &Caller,
        call: Call<'_>,
        validate: impl FnOnce() -> Result<Work, ApiError>,
    ) -> Result<Reply, Rejection> {
        let Call { resource, request, settle_first, .. } = call;
        let offer = self.offer(caller, resource, self.price_of(&call));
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
            let work = call.check_room(engine, &payment_method.payer()).and_then(|()| validate());
            let restrictions = match &payment_method {
                PaymentMethod::Key { key, .. } => key.restrictions.clone(),
                PaymentMethod::Payment { .. } => Restrictions::default(),
            };
            let work = work.map(|work| work.into_paid(engine, &caller.client, resource, paid_at, restrictions));
            let answer_by = work.as_ref().map_or(Some(Instant::now() + CLIENT_TIMEOUT), |work| work.answer_by());
            let order = tollbox_pay::Order { settle_first, answer_by, ..order };
            self.payments.sell(order, payment_method, work.map_err(Rejection::from)).await
        };
        self.with_challenge(sale.await, caller, &offer)
    }

    fn total(&self, routes: &[Route]) -> Usdc {
        routes.iter().map(|&route| self.price(route)).sum()
    }

    pub(super) fn offer(&self, caller: &Caller, resource: &str, price: Usdc) -> Offer {
        let base_url = caller.client.base_url();
        let url = if resource.starts_with('/') { format!("{base_url}{resource}") } else { resource.into() };
        Offer {
            url,
            price,
            listing: self.listings.get(resource).cloned(),
            service: Some(self.profile.service(&base_url)),
        }
    }

    /// The x402 payment that came with the call, on a server that takes them.
    pub(super) fn payment<'a>(&self, caller: &'a Caller) -> Result<Option<&'a Payment>, Refusal> {
        let payment = self.payments.terms().and(caller.payment.as_ref());
        payment.map(|payment| payment.as_ref().map_err(|fault| Refusal::Malformed(fault.clone()))).transpose()
    }

    pub(super) fn unpaid(&self, offer: &Offer) -> ApiError {
        if self.payments.terms().is_none() {
            return no_key();
        }
        let message = format!("payment required: ${} in USDC over x402, or an API key", offer.price);
        ApiError::new(StatusCode::PAYMENT_REQUIRED, "payment_required", message)
    }

    /// Adds to a 402 what x402 says of it.
    pub(super) fn with_challenge(
        &self,
        sale: Result<Sale, Rejection>,
        caller: &Caller,
        offer: &Offer,
    ) -> Result<Reply, Rejection> {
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

pub(super) fn payment_method(payment: &Payment, offer: &Offer) -> PaymentMethod {
    PaymentMethod::Payment { payment: Box::new(payment.clone()), offer: offer.clone() }
}

pub(super) fn order(caller: &Caller, resource: &str, request: &[u8]) -> Result<tollbox_pay::Order, ApiError> {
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
    ApiError::unauthorized("this call needs an API key, sent as `Authorization: Bearer KEY`")
}
