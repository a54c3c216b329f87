use serde::{Deserialize, Serialize};

use crate::admission::Permit;
use crate::app::App;
use crate::route::Route;

/// How a queued submission was paid for. This is stored with it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Charge {
    Credit { route: String, units: u64 },
    Payment,
}

impl Charge {
    /// `None` if runs are free.
    pub fn of(app: &App, permit: &Permit, route: &str, runs: u64) -> Option<Self> {
        let units = app.billing.as_ref()?.price(Route::Execute).units() * runs;
        let charge =
            if permit.settlement.is_some() { Self::Payment } else { Self::Credit { route: route.into(), units } };
        (units > 0).then_some(charge)
    }
}
