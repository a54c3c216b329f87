//! What every description of the API says.

use tollbox_pay::Usdc;
use tollbox_pay::x402::Terms;

use crate::billing::{Billing, Surcharge, credits};
use crate::native::{batch, describe, sessions};
use crate::route::Route;
use crate::schema::Description;

pub const ABOUT: &str =
    "Runs untrusted code in a Linux sandbox with no network, and tells whether it passes its tests.";
pub const GUIDANCE: &str = "POST JSON to a route. What the code does (a crash, a compile error, a timeout) is a 200: read \
    `status`, `verdict` and `message`. An error is {success: false, code, error}, and is not charged. \
    With `Accept: text/event-stream`, execute and multi send `stdout` and `stderr` events ({text}) and then `result`. \
    GET /api/languages lists the languages and their versions, and GET /api/environments the names that `environment` takes.";

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    Free,
    Fixed(Usdc),
    /// The sum of the jobs' prices, which is at least the first and at most the second.
    Sum(Usdc, Usdc),
    /// This much, and a surcharge.
    From(Usdc, Surcharge),
    /// This much for each minute and each GiB.
    Time(Usdc),
    /// The request names the amount.
    Chosen,
}

pub fn terms(billing: Option<&Billing>) -> Option<&Terms> {
    billing?.payments.terms()
}

pub fn session_cost(billing: Option<&Billing>) -> Cost {
    let is_sold = |billing: &&Billing| billing.session_price() != Usdc::ZERO || billing.payments.terms().is_none();
    billing.filter(is_sold).map_or(Cost::Free, |billing| Cost::Time(billing.session_price()))
}

/// The routes that take a POST, each with what it costs.
pub fn operations(billing: Option<&Billing>) -> Vec<(Description, Cost)> {
    let surcharge = billing.map(Billing::surcharge).filter(|surcharge| surcharge.is_on());
    let cost = |route| match (billing, surcharge) {
        (Some(billing), Some(surcharge)) => Cost::From(billing.price(route), surcharge),
        (Some(billing), None) if !billing.is_free(&[route]) => Cost::Fixed(billing.price(route)),
        _ => Cost::Free,
    };
    let jobs = Route::ALL.into_iter().map(|route| (describe(route), cost(route)));
    let sum =
        billing.filter(|billing| surcharge.is_some() || !billing.is_free(&Route::ALL)).map_or(Cost::Free, |billing| {
            let mut prices = Route::ALL.map(|route| billing.price(route));
            prices.sort();
            let [least, .., most] = prices;
            Cost::Sum(least, if surcharge.is_some() { Usdc::MAX } else { most.times(batch::MAX_JOBS as u64) })
        });
    jobs.chain([(batch::describe(), sum), (sessions::describe_opening(), session_cost(billing))])
        .chain(terms(billing).map(|_| (credits::describe(), Cost::Chosen)))
        .collect()
}
