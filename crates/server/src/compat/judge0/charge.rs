use serde::{Deserialize, Serialize};
use tollbox_engine::Extras;
use tollbox_pay::Usdc;

use crate::admission::Permit;
use crate::app::App;
use crate::billing::Billing;
use crate::route::Route;

/// How a queued submission was paid for. This is stored with it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Charge {
    Credit { route: String, units: u64 },
    Payment,
}

impl Charge {
    /// For each submission of one request; `None` if it costs nothing. Each of a submission's `runs` counts as a case.
    pub fn of_each(app: &App, permit: &Permit, route: &str, submissions: &[Extras]) -> Vec<Option<Self>> {
        let price = |&runs: &Extras| match &app.billing {
            Some(billing) => billing.price_of_jobs(&vec![Route::Execute; runs.cases as usize], &[runs]).units(),
            None => 0,
        };
        let charge = |units| match permit.settlement {
            Some(_) => Self::Payment,
            None => Self::Credit { route: route.into(), units },
        };
        let prices = with_least_payment(submissions.iter().map(price).collect());
        prices.into_iter().map(|units| (units > 0).then(|| charge(units))).collect()
    }
}

/// The first price bears what the request was rounded up by, so that the refunds add up to the charge.
fn with_least_payment(mut prices: Vec<u64>) -> Vec<u64> {
    let total = prices.iter().sum();
    let difference = Billing::payable(Usdc::from_units(total)).units() - total;
    if let Some(first) = prices.iter_mut().find(|units| **units > 0) {
        *first += difference;
    }
    prices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prices_of_a_request_add_up_to_its_charge() {
        assert_eq!(with_least_payment(vec![0, 100, 200]), [0, 800, 200]);
        assert_eq!(with_least_payment(vec![600, 600]), [600, 600]);
        assert_eq!(with_least_payment(vec![0, 0]), [0, 0]);
    }
}
