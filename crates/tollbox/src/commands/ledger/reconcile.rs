//! `tollbox ledger reconcile`.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::ProgressBar;
use serde_json::json;
use tollbox_pay::ledger::{Entry, Ledger};
use tollbox_pay::reconcile::{self, Findings};
use tollbox_pay::x402::Terms;
use tollbox_pay::{Day, Network, Url};

use super::export::Record;
use crate::commands::{say, table};
use crate::settings::web_url;

#[derive(Args)]
pub struct Reconcile {
    /// The first day to compare, such as that of the backup (UTC)
    #[arg(long, value_name = "DATE")]
    since: Day,
    /// Add the payments that the ledger lacks. Only for a wallet that no other service is paid to
    #[arg(long)]
    record: bool,
    /// The wallet that is paid
    #[arg(long, env = "TOLLBOX_PAY_TO", value_name = "ADDRESS")]
    pay_to: String,
    /// base, or base-sepolia
    #[arg(long, env = "TOLLBOX_NETWORK", default_value = "base")]
    network: Network,
    /// A node of the network
    #[arg(long, env = "TOLLBOX_RPC_URL", hide_env_values = true, value_name = "URL", value_parser = web_url)]
    rpc_url: Url,
}

impl Reconcile {
    pub async fn execute(self, ledger: &dyn Ledger, json: bool) -> Result<ExitCode> {
        let pay_to = tollbox_pay::parse_address(&self.pay_to).map_err(|error| anyhow!("--pay-to: {error}"))?;
        let (chain, bar) = ((Terms { network: self.network, pay_to }, self.rpc_url), ProgressBar::no_length());
        let show = |searched, blocks| {
            bar.set_length(blocks);
            bar.set_position(searched);
        };
        let Findings { agreed, unrecorded, unconfirmed } =
            reconcile::compare(ledger, chain, self.since.start(), show).await?;
        bar.finish_and_clear();
        let (mut recorded, mut missing) = (Vec::new(), Vec::new());
        for entry in unrecorded {
            let is_recorded = self.record && reconcile::record(ledger, &entry).await?;
            if is_recorded { &mut recorded } else { &mut missing }.push(entry);
        }
        if json {
            let [recorded, unrecorded, unconfirmed] =
                [&recorded, &missing, &unconfirmed].map(|entries| Vec::from_iter(entries.iter().map(Record::of)));
            say(
                json!({ "agreed": agreed, "recorded": recorded, "unrecorded": unrecorded, "unconfirmed": unconfirmed }),
            );
        } else {
            say(format_args!("Payments that the ledger and the chain agree on: {agreed}"));
            print("Paid on the chain, and now recorded:", &recorded);
            print("Paid on the chain, and not settled in the ledger; --record adds them:", &missing);
            print("Settled in the ledger, and not found on the chain:", &unconfirmed);
        }
        Ok(if missing.is_empty() && unconfirmed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn print(heading: &str, entries: &[Entry]) {
    if entries.is_empty() {
        return;
    }
    say(format_args!("\n{heading}"));
    let cells = |Record { id, time, route, amount, payer, transaction, .. }| {
        [id, time, route, format!("${amount}"), payer, transaction.unwrap_or_default()]
    };
    table::print(["ID", "TIME", "ROUTE", "AMOUNT", "PAYER", "TRANSACTION"], entries.iter().map(Record::of).map(cells));
}
