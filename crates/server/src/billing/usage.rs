//! `/api/usage`: what a key's holder has spent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tollbox_pay::{Day, Days, Usdc, ledger};

use super::service::{Billing, no_key};
use crate::admission::Caller;
use crate::http::ApiError;

pub(crate) const PATH: &str = "/api/usage";

#[derive(Deserialize)]
pub(crate) struct Range {
    from: Option<String>,
    to: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Usage {
    calls: u64,
    /// In dollars, less refunds.
    #[schemars(with = "String")]
    spent: Usdc,
    /// One for each day and route, the earliest first.
    rows: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    /// In UTC, as `2026-01-31`.
    day: String,
    route: String,
    calls: u64,
    #[schemars(with = "String")]
    spent: Usdc,
}

impl Billing {
    pub(crate) async fn usage(&self, caller: &Caller, Range { from, to }: Range) -> Result<Usage, ApiError> {
        let key = self.payments.authenticate(caller.key.as_deref().ok_or_else(no_key)?).await?;
        let day = |field, text: Option<String>| {
            let day = text.filter(|text| !text.is_empty()).map(|text| text.parse::<Day>());
            day.transpose().map_err(|fault| ApiError::invalid(format!("`{field}`: {fault}")))
        };
        let days =
            Days::new(day("from", from)?, day("to", to)?).map_err(|fault| ApiError::invalid(fault.to_string()))?;
        let row = |ledger::Usage { day, route, calls, spent, .. }| Row { day, route, calls, spent };
        let rows = Vec::from_iter(self.payments.usage(&key.id, &days).await?.into_iter().map(row));
        Ok(Usage { calls: rows.iter().map(|row| row.calls).sum(), spent: rows.iter().map(|row| row.spent).sum(), rows })
    }
}
