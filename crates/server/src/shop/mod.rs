//! Charging for calls: reads a caller's payment or key, and hands the job to the cashier.

pub(crate) mod credits;
mod job;
mod listing;
mod prices;
mod respond;

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use axum::response::Response;
use bytes::Bytes;
use job::PaidJob;
pub use prices::Price;
use respond::Failure;
use tokio::time::Instant;
use tollbox_engine::Engine;
use tollbox_pay::x402::{Listing, Offer, Payment};
use tollbox_pay::{Cashier, Order, Refusal, Tender, Usdc, sha256};

use crate::{ApiError, Route};

const LONGEST_IDEMPOTENCY_KEY: usize = 255;

pub struct Shop {
    pub(crate) cashier: Arc<Cashier>,
    goods: Vec<Good>,
    credits: Arc<Listing>,
}

struct Good {
    route: Route,
    price: Usdc,
    listing: Arc<Listing>,
}

/// A request, as far as paying for it goes.
pub(crate) struct Call {
    /// The server's address as the caller should know it.
    pub base_url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Shop {
    /// Routes that `prices` leaves out cost their default.
    pub fn new(cashier: Arc<Cashier>, prices: &[Price]) -> Self {
        let good = |route: Route| {
            let price = prices.iter().rfind(|price| price.route == route).map_or(route.default_price(), |it| it.amount);
            Good { route, price, listing: listing::of(route.describe()) }
        };
        Self { cashier, goods: Route::ALL.map(good).into(), credits: listing::of(credits::describe()) }
    }

    pub fn price(&self, route: Route) -> Usdc {
        self.good(route).price
    }

    /// Whether a caller needs neither a payment nor a key.
    pub(crate) fn gives_away(&self, route: Route) -> bool {
        self.cashier.terms().is_some() && self.price(route) == Usdc::ZERO
    }

    pub(crate) async fn sell(&self, engine: &Arc<Engine>, route: Route, call: Call) -> Response {
        let Good { price, listing, .. } = self.good(route);
        let offer =
            Offer { url: format!("{}{}", call.base_url, route.path()), price: *price, listing: Some(listing.clone()) };
        let payment = match self.payment(&call) {
            Ok(payment) => payment,
            Err(malformed) => return self.respond(Err(malformed.into()), &offer, None),
        };
        let sale = async {
            // A payment comes before a key, so that a wallet carries on when the key's credit runs out.
            let tender = match (&payment, call.key()) {
                (Some(payment), _) => Tender::Payment { payment: Box::new(payment.clone()), offer: offer.clone() },
                (None, Some(secret)) => Tender::Key { key: self.cashier.authenticate(secret).await?, price: *price },
                (None, None) => return Err(Failure::Unpaid),
            };
            let (order, arrived) = (call.order(route.path())?, Instant::now());
            let job = PaidJob::accept(engine, route, &call.body, payment.is_some().then_some(arrived)).await;
            let answer_by = job.as_ref().map_or(Some(arrived + job::PATIENCE), PaidJob::answer_by);
            self.cashier.sell(Order { answer_by, ..order }, tender, job).await
        };
        self.respond(sale.await, &offer, payment.as_ref())
    }

    /// The x402 payment that came with the call, on a server that takes them.
    fn payment(&self, call: &Call) -> Result<Option<Payment>, Refusal> {
        let header = ["payment-signature", "x-payment"]
            .into_iter()
            .filter_map(|name| call.headers.get(name))
            .find(|value| !value.is_empty());
        self.cashier.terms().and(header).map(|header| Payment::from_header(header.as_bytes())).transpose()
    }

    fn good(&self, route: Route) -> &Good {
        self.goods.iter().find(|good| good.route == route).expect("every route is stocked")
    }
}

impl Call {
    fn key(&self) -> Option<&str> {
        bearer(&self.headers)
    }

    fn order(&self, route: &str) -> Result<Order, ApiError> {
        let idempotency_key = self.headers.get("idempotency-key").filter(|key| !key.is_empty()).map(|key| {
            // The header's standard puts the key in quotes, and most clients do not.
            let key =
                key.to_str().ok().map(|key| key.trim_matches('"')).filter(|key| key.len() <= LONGEST_IDEMPOTENCY_KEY);
            key.map(String::from).ok_or_else(|| {
                ApiError::invalid(format!("`Idempotency-Key` is at most {LONGEST_IDEMPOTENCY_KEY} ASCII characters"))
            })
        });
        Ok(Order {
            route: route.into(),
            request: sha256(&self.body),
            idempotency_key: idempotency_key.transpose()?,
            funds: None,
            settle_first: false,
            answer_by: None,
        })
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}
