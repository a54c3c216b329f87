//! `tollbox ledger`: reports on the ledger, and changes to it. Every action but `move` works while a server runs.

mod export;
mod receipt;
mod reconcile;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use export::{Credit, Format, Record};
use serde_json::json;
use tollbox_pay::ledger::{self, Entry, Grouping, Ledger, State, Total};
use tollbox_pay::{Days, Usdc};

use super::dates::Dates;
use super::{say, table};
use crate::settings::{Database, Storage};

/// Payments for which money may or may not have moved.
const IN_DOUBT: &[State] = &[State::Pending, State::Unknown, State::Contested];

#[derive(Args)]
pub struct LedgerCommand {
    /// [default: takings]
    #[command(subcommand)]
    action: Option<Action>,
    /// What to group the revenue by
    #[arg(long, global = true, default_value = "day", ignore_case = true)]
    by: By,
    #[command(flatten)]
    dates: Dates,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    database: Database,
}

#[derive(Subcommand)]
enum Action {
    /// Show the revenue by day, route or payer
    Takings(Dates),
    /// List the payments that are not known to have settled or failed
    Unsettled,
    /// Record what you found on the chain about an unsettled payment
    Resolve {
        /// As `unsettled` shows it
        id: String,
        /// It was paid, in this transaction
        #[arg(long, value_name = "TRANSACTION", required_unless_present = "unpaid")]
        paid: Option<String>,
        /// It was not paid
        #[arg(long, conflicts_with = "paid")]
        unpaid: bool,
    },
    /// Compare the ledger with the chain, as after a restore; exits with 1 if they differ
    Reconcile(reconcile::Reconcile),
    /// Print every payment, as CSV or with --json as JSON
    Export,
    /// Copy the SQLite ledger to a new file
    Backup { file: PathBuf },
    /// Move the SQLite store in --data-dir to the unused database at --database-url; stop the server first
    Move,
    /// Check a Tollbox-Receipt, offline; exits with 1 if it does not hold
    VerifyReceipt(receipt::VerifyReceipt),
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Day,
    Route,
    Payer,
}

impl LedgerCommand {
    pub async fn execute(self) -> Result<ExitCode> {
        let Self { action, by, dates, json, storage, database } = self;
        let open = async || database.existing_ledger(&storage).await;
        ensure!(action.is_none() || dates.is_empty(), "--from and --to are for the takings, and come last");
        match action.unwrap_or(Action::Takings(dates)) {
            Action::Takings(dates) => print_totals(&*open().await?, by, &dates.days()?, json).await?,
            Action::Reconcile(reconcile) => return reconcile.execute(&*open().await?, json).await,
            Action::Unsettled if json => export::write(&*open().await?, IN_DOUBT, Format::Json).await?,
            Action::Unsettled => print_unsettled(&*open().await?).await?,
            Action::Resolve { id, paid, .. } => {
                let entry = ledger::resolve(&*open().await?, &id, paid).await?;
                say(if json {
                    json!(Record::of(&entry)).to_string()
                } else {
                    format!("{id} is now {}", entry.state.name())
                });
            }
            Action::Export => {
                export::write(&*open().await?, &State::ALL, if json { Format::Json } else { Format::Csv }).await?
            }
            Action::Backup { file } => {
                database.back_up(&storage, &file).await?;
                say(if json {
                    json!({ "backup": file }).to_string()
                } else {
                    format!("Backed up to {}", file.display())
                });
            }
            Action::Move => {
                let tables = database.move_to_postgres(&storage).await?;
                if json {
                    say(json!({ "moved": serde_json::Value::from_iter(tables) }));
                } else {
                    table::print(["TABLE", "ROWS"], tables.into_iter().map(|(name, rows)| [name, rows.to_string()]));
                    say("\nMoved. From now on, give `serve`, `keys` and `ledger` this --database-url.");
                }
            }
            Action::VerifyReceipt(verify) => return verify.execute(&storage, &database, json).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn print_totals(ledger: &dyn Ledger, by: By, days: &Days, json: bool) -> Result<()> {
    let (heading, grouping) = match by {
        By::Day => ("DAY (UTC)", Grouping::Day),
        By::Route => ("ROUTE", Grouping::Route),
        By::Payer => ("PAYER OR KEY", Grouping::Payer),
    };
    let rows = ledger.totals(grouping, days).await?;
    let total = Total {
        group: "total".into(),
        payments: rows.iter().map(|row| row.payments).sum(),
        received: rows.iter().map(|row| row.received).sum(),
        key_calls: rows.iter().map(|row| row.key_calls).sum(),
        credit_spent: rows.iter().map(|row| row.credit_spent).sum(),
    };
    let in_doubt = in_doubt(ledger).await?;
    let amount_in_doubt: Usdc = in_doubt.iter().map(|entry| entry.amount).sum();
    if json {
        say(
            json!({ "rows": rows, "total": total, "unsettled": { "payments": in_doubt.len(), "amount": amount_in_doubt } }),
        );
        return Ok(());
    }
    let cells = |Total { group, payments, received, key_calls, credit_spent }| {
        [group, payments.to_string(), format!("${received}"), key_calls.to_string(), format!("${credit_spent}")]
    };
    table::print(
        [heading, "PAYMENTS", "RECEIVED", "KEY CALLS", "CREDIT SPENT"],
        rows.into_iter().chain([total]).map(cells),
    );
    if !in_doubt.is_empty() {
        say(format_args!(
            "\nUnsettled: {} for ${amount_in_doubt}; `tollbox ledger unsettled` lists them.",
            in_doubt.len()
        ));
    }
    Ok(())
}

async fn print_unsettled(ledger: &dyn Ledger) -> Result<()> {
    let entries = in_doubt(ledger).await?;
    if entries.is_empty() {
        say("Nothing is unsettled.");
        return Ok(());
    }
    let cells = |Record { id, time, state, amount, payer, nonce, transaction, credit, reason, .. }| {
        let credit = credit.map(|Credit { key, granted }| format!("${granted} to key {key}"));
        let [transaction, credit, reason] = [transaction, credit, reason].map(Option::unwrap_or_default);
        [id, time, state.into(), format!("${amount}"), payer, nonce, transaction, credit, reason]
    };
    table::print(
        ["ID", "TIME", "STATE", "AMOUNT", "PAYER", "NONCE", "TRANSACTION", "CREDIT GRANTED", "REASON"],
        entries.iter().map(Record::of).map(cells),
    );
    let granted: Usdc = entries.iter().map(|entry| entry.credited).sum();
    if granted > Usdc::ZERO {
        say(format_args!(
            "\n${granted} of credit rests on unknown payments; `resolve ID --unpaid` takes back what is unspent."
        ));
    }
    Ok(())
}

async fn in_doubt(ledger: &dyn Ledger) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    loop {
        let page = ledger.payments(IN_DOUBT, entries.last()).await?;
        if page.is_empty() {
            return Ok(entries);
        }
        entries.extend(page);
    }
}
