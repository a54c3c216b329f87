//! Payments as CSV or JSON, a page at a time, so that any number fit in memory.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tollbox_pay::Usdc;
use tollbox_pay::ledger::{Entry, Ledger, State};

use crate::commands::{csv, table, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Json,
}

#[derive(Default, Serialize)]
pub struct Record {
    pub id: String,
    pub time: String,
    pub state: &'static str,
    pub route: String,
    pub payer: String,
    pub amount: Usdc,
    pub network: &'static str,
    pub nonce: String,
    pub transaction: Option<String>,
    pub reason: Option<String>,
    /// The CSV has no column for this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credit: Option<Credit>,
}

/// What a payment for credit has added to a key's balance.
#[derive(Serialize)]
pub struct Credit {
    pub key: String,
    pub granted: Usdc,
}

impl Record {
    pub fn of(entry: &Entry) -> Self {
        let Entry { id, route, payer, amount, transaction, reason, .. } = entry.clone();
        let (network, nonce) =
            entry.x402.as_ref().map(|paid| (paid.network.name(), paid.transfer.nonce())).unwrap_or_default();
        let (time, state) = (table::time(entry.created_at), entry.state.name());
        let credit = entry.funds.clone().map(|key| Credit { key, granted: entry.credited });
        Self { id, time, state, route, payer, amount, network, nonce, transaction, reason, credit }
    }

    fn columns(self) -> serde_json::Map<String, serde_json::Value> {
        json!(Self { credit: None, ..self }).as_object().cloned().unwrap_or_default()
    }
}

pub async fn write(ledger: &dyn Ledger, states: &[State], format: Format) -> Result<()> {
    match write_to(BufWriter::new(io::stdout()), ledger, states, format).await {
        // A reader that has left, as `head` does, is no error.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

async fn write_to(mut out: impl Write, ledger: &dyn Ledger, states: &[State], format: Format) -> Result<()> {
    match format {
        Format::Csv => writeln!(out, "{}", csv::line(Record::default().columns().keys().map(String::as_str)))?,
        Format::Json => write!(out, "[")?,
    }
    let (mut page, mut separator) = (ledger.payments(states, None).await?, "");
    while !page.is_empty() {
        for record in page.iter().map(Record::of) {
            match format {
                Format::Csv => writeln!(out, "{}", csv::line(record.columns().values().map(text)))?,
                Format::Json => write!(out, "{}\n{}", std::mem::replace(&mut separator, ","), json!(record))?,
            }
        }
        page = ledger.payments(states, page.last()).await?;
    }
    if format == Format::Json {
        writeln!(out, "\n]")?;
    }
    Ok(out.flush()?)
}
