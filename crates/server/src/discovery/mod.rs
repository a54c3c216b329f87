//! How agents and catalogues learn what is here. All of it comes from the types and prices that serve the calls.

mod llms;
mod openapi;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value, json};
use tollbox_pay::Usdc;
use tollbox_pay::x402::Terms;

use crate::billing::credits;
use crate::http::document;
use crate::native::{Description, batch, describe_batch};
use crate::{App, Billing, Route};

const ABOUT: &str = "Runs untrusted code in a Linux sandbox with no network, and tells whether it passes its tests.";
const GUIDANCE: &str = "POST JSON to a route. What the code does (a crash, a compile error, a timeout) is a 200: read \
    `status`, `verdict` and `message`. An error is {success: false, code, error}, and is not charged. \
    With `Accept: text/event-stream`, execute and multi send `stdout` and `stderr` events ({text}) and then `result`. \
    GET /api/languages lists the languages and their versions.";

#[derive(Clone, Copy, PartialEq)]
enum Cost {
    Free,
    Fixed(Usdc),
    /// The sum of the jobs' prices, which is at least the first and at most the second.
    Sum(Usdc, Usdc),
    /// The request names the amount.
    Chosen,
}

pub(crate) fn router() -> Router<Arc<App>> {
    let page = |make: fn(&str, &App) -> Response| {
        get(async move |State(app): State<Arc<App>>, headers: HeaderMap| make(&app.base_url(&headers), &app))
    };
    Router::new()
        .route("/openapi.json", page(|url, app| document(&openapi::openapi(url, app.billing.as_ref()))))
        .route("/llms.txt", page(|url, app| llms::llms_txt(url, &app.engine, app.billing.as_ref()).into_response()))
        .route("/.well-known/x402", page(|url, app| document(&x402(url, app.billing.as_ref()))))
        .route("/.well-known/jwks.json", page(|_, app| document(&jwks(app.billing.as_ref()))))
}

fn terms(billing: Option<&Billing>) -> Option<&Terms> {
    billing?.payments.terms()
}

/// The routes that take a POST, each with what it costs.
fn operations(billing: Option<&Billing>) -> Vec<(Description, Cost)> {
    let cost = |route| {
        billing
            .filter(|billing| !billing.is_free(&[route]))
            .map_or(Cost::Free, |billing| Cost::Fixed(billing.price(route)))
    };
    let jobs = Route::ALL.into_iter().map(|route| (route.describe(), cost(route)));
    let sum = billing.filter(|billing| !billing.is_free(&Route::ALL)).map_or(Cost::Free, |billing| {
        let mut prices = Route::ALL.map(|route| billing.price(route));
        prices.sort();
        let [least, .., most] = prices;
        Cost::Sum(least, std::iter::repeat_n(most, batch::MOST_JOBS).sum())
    });
    jobs.chain([(describe_batch(), sum)]).chain(terms(billing).map(|_| (credits::describe(), Cost::Chosen))).collect()
}

/// The URLs that answer with an x402 challenge.
fn x402(base_url: &str, billing: Option<&Billing>) -> Value {
    let sold = operations(billing).into_iter().filter(|(_, cost)| terms(billing).is_some() && *cost != Cost::Free);
    json!({ "version": 1, "resources": Value::from_iter(sold.map(|(route, _)| format!("{base_url}{}", route.path))) })
}

/// The keys that sign receipts.
fn jwks(billing: Option<&Billing>) -> Value {
    billing.map_or(json!({ "keys": [] }), |billing| billing.payments.receipt_signer().jwks().clone())
}
