//! `tollbox keys`: creates, lists and revokes API keys.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand, value_parser};
use serde_json::{Value, json};
use tollbox_pay::{Key, Usdc};

use super::{say, table};
use crate::settings::{Database, Storage};

/// With fewer digits of an id, a typo could match another key.
const MIN_ID_PREFIX: usize = 6;

#[derive(Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Action,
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
    /// Make a key, and print it: only its hash is stored
    Create {
        /// Who or what it is for
        #[arg(long)]
        name: Option<String>,
        /// Its credit, spent at the routes' prices [default: its calls are free]
        #[arg(long, value_name = "DOLLARS")]
        balance: Option<Usdc>,
        /// The calls that it may make each minute [default: no limit]
        #[arg(long, value_name = "PER_MINUTE", value_parser = value_parser!(u32).range(1..))]
        rate: Option<u32>,
    },
    /// List the keys, with their balances
    List,
    /// Stop a key from working, at once
    Revoke {
        /// The key itself, its name, or the start of its id
        key: String,
    },
}

impl Keys {
    pub async fn execute(self) -> Result<ExitCode> {
        match self.action {
            Action::Create { name, balance, rate } => {
                ensure!(!name.iter().any(|name| name.contains(char::is_control)), "--name is one line of text");
                let (key, secret) = Key::generate(name, balance, rate);
                self.database.ledger(&self.storage).await?.add_key(&key).await?;
                if self.json {
                    let mut created = describe(&key);
                    created["key"] = secret.into();
                    say(created);
                } else {
                    say(secret);
                    eprintln!("Key {} is shown this once. A server with --pay-to or --require-key takes it.", key.id);
                }
            }
            Action::List => {
                let keys = self.database.existing_ledger(&self.storage).await?.keys().await?;
                if self.json {
                    say(Value::from_iter(keys.iter().map(describe)));
                } else {
                    table::print(
                        ["ID", "NAME", "BALANCE", "PER MINUTE", "CREATED", "REVOKED"],
                        keys.into_iter().map(row),
                    );
                }
            }
            Action::Revoke { key } => {
                let ledger = self.database.existing_ledger(&self.storage).await?;
                let id = find(&ledger.keys().await?, key.trim())?;
                ledger.revoke_key(&id).await?;
                say(if self.json { json!({ "revoked": id }).to_string() } else { format!("Revoked {id}") });
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn find(keys: &[Key], wanted: &str) -> Result<String> {
    let by_id = |key: &Key| wanted.len() >= MIN_ID_PREFIX && key.id.starts_with(&wanted.to_lowercase());
    let live = keys.iter().filter(|key| key.revoked_at.is_none());
    let found = live.filter(|key| by_id(key) || key.has_secret(wanted) || key.name.as_deref() == Some(wanted));
    match &found.map(|key| key.id.as_str()).collect::<Vec<_>>()[..] {
        [id] => Ok((*id).to_owned()),
        [] => bail!("no live key has that secret, name or id; `tollbox keys list` shows them"),
        ids => bail!("that could be any of {}; give one's id", ids.join(", ")),
    }
}

fn describe(key: &Key) -> Value {
    json!({
        "id": key.id, "name": key.name, "balance": key.balance, "perMinute": key.per_minute,
        "created": table::time(key.created_at), "revoked": key.revoked_at.map(table::time),
    })
}

fn row(key: Key) -> [String; 6] {
    [
        key.id,
        key.name.unwrap_or_default(),
        key.balance.map_or("free".into(), |balance| format!("${balance}")),
        key.per_minute.map_or("any".into(), |rate| rate.to_string()),
        table::time(key.created_at),
        key.revoked_at.map(table::time).unwrap_or_default(),
    ]
}
