//! `tollbox keys usage`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tollbox_pay::Usdc;
use tollbox_pay::ledger::Ledger;

use super::lookup::matching;
use crate::commands::dates::Dates;
use crate::commands::{say, table};

#[derive(Args)]
pub struct Usage {
    /// A key, the start of its id, or a name, which covers every key that has it [default: all]
    key: Option<String>,
    /// What to sum by [default: day for one key or name, else key]
    #[arg(long, ignore_case = true)]
    by: Option<By>,
    #[command(flatten)]
    dates: Dates,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Key,
    Name,
    Day,
    Route,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    calls: u64,
    spent: Usdc,
}

impl Usage {
    pub async fn print(self, ledger: &dyn Ledger, json: bool) -> Result<()> {
        let (days, mut rows) = (self.dates.days()?, Vec::new());
        let keys = if let Some(wanted) = &self.key { matching(ledger, wanted).await? } else { ledger.keys().await? };
        if self.key.is_some() {
            ensure!(!keys.is_empty(), "no key has that secret, name or id; `tollbox keys list` shows them");
            for key in &keys {
                rows.extend(ledger.usage(Some(&key.id), &days).await?);
            }
        } else {
            rows = ledger.usage(None, &days).await?;
        }
        let names: HashMap<_, _> = keys.into_iter().filter_map(|key| Some((key.id, key.name?))).collect();
        let by = self.by.unwrap_or(if self.key.is_some() { By::Day } else { By::Key });
        let (mut groups, mut total) = (BTreeMap::<_, Sum>::new(), Sum::default());
        for row in &rows {
            let group = match by {
                By::Key => &row.key,
                By::Name => names.get(&row.key).unwrap_or(&row.key),
                By::Day => &row.day,
                By::Route => &row.route,
            };
            for sum in [groups.entry(group.as_str()).or_default(), &mut total] {
                *sum = Sum { calls: sum.calls + row.calls, spent: [sum.spent, row.spent].into_iter().sum() };
            }
        }
        if json {
            let row = |(group, Sum { calls, spent }): (&str, Sum)| json!({ "group": group, "name": names.get(group), "calls": calls, "spent": spent });
            let total = json!({ "calls": total.calls, "spent": total.spent });
            say(json!({ "rows": Value::from_iter(groups.into_iter().map(row)), "total": total }));
            return Ok(());
        }
        let row = |(group, Sum { calls, spent }): (&str, Sum)| {
            let label = names.get(group).map_or(group.into(), |name| format!("{group} {name}"));
            [label, calls.to_string(), format!("${spent}")]
        };
        let heading = ["KEY", "NAME", "DAY (UTC)", "ROUTE"][by as usize];
        table::print([heading, "CALLS", "SPENT"], groups.into_iter().chain([("total", total)]).map(row));
        Ok(())
    }
}
