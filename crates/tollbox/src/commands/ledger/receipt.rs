//! `tollbox ledger verify-receipt`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;
use serde_json::json;
use tollbox_pay::{KeySet, Receipt, ReceiptSigner, sha256};

use crate::commands::client::read_text;
use crate::commands::{say, table};
use crate::settings::{Database, Storage};

#[derive(Args)]
pub struct VerifyReceipt {
    /// The value of the Tollbox-Receipt header, or a file that holds it
    receipt: String,
    /// A saved copy of the server's /.well-known/jwks.json [default: the key in the ledger]
    #[arg(long, value_name = "FILE")]
    jwks: Option<PathBuf>,
    /// Also check that the receipt is for exactly this request body
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// Also check that the receipt is for exactly this response body
    #[arg(long, value_name = "FILE")]
    response: Option<PathBuf>,
}

impl VerifyReceipt {
    pub async fn execute(self, storage: &Storage, database: &Database, json: bool) -> Result<ExitCode> {
        let file = Path::new(&self.receipt);
        let token = if file.is_file() { read_text(file)? } else { self.receipt.clone() };
        let mut verdict = Receipt::verify(&token, &self.keys(storage, database).await?).map_err(Error::new);
        let mut checked = vec!["signature"];
        for (name, file) in [("request", &self.request), ("response", &self.response)] {
            let Some(file) = file else { continue };
            let hash = sha256(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?);
            verdict = verdict.and_then(|receipt| {
                let signed = if name == "request" { &receipt.request_sha256 } else { &receipt.response_sha256 };
                ensure!(*signed == hash, "{} is not, byte for byte, the {name} that was signed", file.display());
                Ok(receipt)
            });
            checked.push(name);
        }
        say(match (&verdict, json) {
            (Ok(receipt), true) => json!({ "valid": true, "checked": checked, "receipt": receipt }).to_string(),
            (Ok(receipt), false) => format!("Valid; checked the {}.\n{}", checked.join(", "), summary(receipt)),
            (Err(error), true) => json!({ "valid": false, "error": error.to_string() }).to_string(),
            (Err(error), false) => format!("Not valid: {error}."),
        });
        Ok(if verdict.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn keys(&self, storage: &Storage, database: &Database) -> Result<KeySet> {
        let Some(file) = &self.jwks else {
            let ledger = database
                .existing_ledger(storage)
                .await
                .context("give --jwks a copy of the server's /.well-known/jwks.json")?;
            return Ok(serde_json::from_value(ReceiptSigner::new(&ledger.receipt_seed().await?).jwks().clone())?);
        };
        serde_json::from_str(&read_text(file)?).with_context(|| format!("{} is not JSON", file.display()))
    }
}

fn summary(receipt: &Receipt) -> String {
    let Receipt { route, amount, request_sha256, response_sha256, .. } = receipt;
    let (time, payer) =
        (table::time(receipt.iat.saturating_mul(1000)), receipt.payer.as_deref().unwrap_or("an API key"));
    let transaction = receipt.transaction.as_deref().unwrap_or("none");
    format!(
        "{route} at {time}, ${amount} from {payer}\nTransaction:      {transaction}\n\
         Request SHA-256:  {request_sha256}\nResponse SHA-256: {response_sha256}"
    )
}
