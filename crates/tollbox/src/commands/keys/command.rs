use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use tollbox_pay::ledger::Ledger;
use tollbox_pay::{Key, Restrictions, Usdc, clock};

use super::lookup::Named;
use super::properties::Properties;
use super::usage::Usage;
use crate::commands::{say, table};
use crate::settings::{Database, Storage, span};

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
    Create(Properties),
    /// List the keys, with their balances
    List,
    /// Change a key's name, balance, limits or expiry
    Edit {
        #[command(flatten)]
        key: Named,
        #[command(flatten)]
        properties: Properties,
    },
    /// Add to a key's balance
    TopUp {
        #[command(flatten)]
        key: Named,
        dollars: Usdc,
    },
    /// Give a key a new secret, and print it; its id, balance, sessions and problems stay
    Rotate {
        #[command(flatten)]
        key: Named,
        /// How long the old secret goes on working, such as 1h [default: it stops at once]
        #[arg(long, value_name = "TIME", value_parser = span)]
        grace: Option<Duration>,
    },
    /// Stop a key from working, at once and for good
    Revoke(Named),
    /// Show the keys' calls, and what they cost
    Usage(Usage),
}

impl Keys {
    pub async fn execute(self) -> Result<ExitCode> {
        let Self { action, json, storage, database } = self;
        let open = async || database.existing_ledger(&storage).await;
        match action {
            Action::Create(properties) => {
                let (mut key, secret) = Key::generate(None, None, None);
                properties.apply(&mut key, &storage)?;
                let is_first = !database.has_ledger(&storage).await?;
                database.ledger(&storage).await?.add_key(&key).await?;
                if is_first {
                    eprintln!(
                        "warning: there was no ledger {}, so a new one was started. If your server keeps its ledger \
                         elsewhere, it will not take this key: give the --data-dir or --database-url that it uses.",
                        database.describe(&storage)?
                    );
                }
                print_secret(&key, secret, json);
            }
            Action::List => print(&open().await?.keys().await?, json),
            Action::Edit { key, properties } => {
                ensure!(!properties.is_empty(), "nothing would change; `tollbox keys edit --help` lists what can");
                let ledger = open().await?;
                let mut key = key.find(&*ledger).await?;
                properties.apply(&mut key, &storage)?;
                ledger.update_key(&key).await?;
                if properties.sets_balance() {
                    ledger.set_balance(&key.id, key.balance).await?;
                }
                print_stored(&*ledger, &key.id, json).await?;
            }
            Action::TopUp { key, dollars } => {
                let ledger = open().await?;
                let key = key.find(&*ledger).await?;
                ensure!(key.balance.is_some(), "that key's calls are free; `keys edit --balance` starts charging it");
                ledger.top_up(&key.id, dollars).await?;
                print_stored(&*ledger, &key.id, json).await?;
            }
            Action::Rotate { key, grace } => {
                let ledger = open().await?;
                let (key, secret) = (key.find(&*ledger).await?, Key::new_secret());
                // With no grace, not even a server whose clock is behind may take the old one.
                let retire_at = grace.map_or(0, |grace| clock::now().saturating_add(clock::millis(grace)));
                ledger.rotate_key(&key.id, &secret, retire_at).await?;
                print_secret(&key, secret, json);
            }
            Action::Revoke(key) => {
                let ledger = open().await?;
                let id = key.find(&*ledger).await?.id;
                ledger.revoke_key(&id).await?;
                say(if json { json!({ "revoked": id }).to_string() } else { format!("Revoked {id}") });
            }
            Action::Usage(usage) => usage.print(&*open().await?, json).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_secret(key: &Key, secret: String, json: bool) {
    if json {
        let mut described = describe(key);
        described["key"] = secret.into();
        say(described);
    } else {
        say(secret);
        eprintln!("Key {} is shown this once. A server with --pay-to or --require-key takes it.", key.id);
    }
}

async fn print_stored(ledger: &dyn Ledger, id: &str, json: bool) -> Result<()> {
    let key = ledger.key(id).await?.context("the key is gone from the ledger")?;
    if json {
        say(describe(&key))
    } else {
        print(&[key], false)
    }
    Ok(())
}

fn print(keys: &[Key], json: bool) {
    if json {
        return say(Value::from_iter(keys.iter().map(describe)));
    }
    let headings = ["ID", "NAME", "BALANCE", "PER MINUTE", "CREATED", "REVOKED", "EXPIRES", "LIMITS"];
    table::print(headings, keys.iter().cloned().map(row));
}

fn describe(key: &Key) -> Value {
    let Restrictions { languages, max_timeout_ms, max_memory_mb, max_sessions } = &key.restrictions;
    json!({
        "id": key.id, "name": key.name, "balance": key.balance, "perMinute": key.per_minute,
        "created": table::time(key.created_at), "revoked": key.revoked_at.map(table::time),
        "expires": key.expires_at.map(table::time), "languages": languages, "maxTimeoutMs": max_timeout_ms,
        "maxMemoryMb": max_memory_mb, "maxSessions": max_sessions,
    })
}

fn row(key: Key) -> [String; 8] {
    let Restrictions { languages, max_timeout_ms, max_memory_mb, max_sessions } = key.restrictions;
    let limits = [
        languages.map(|names| names.join(" ")),
        max_timeout_ms.map(|ms| format!("{ms} ms")),
        max_memory_mb.map(|mb| format!("{mb} MiB")),
        max_sessions.map(|count| format!("{count} sessions")),
    ];
    [
        key.id,
        key.name.unwrap_or_default(),
        key.balance.map_or("free".into(), |balance| format!("${balance}")),
        key.per_minute.map_or("any".into(), |rate| rate.to_string()),
        table::time(key.created_at),
        key.revoked_at.map(table::time).unwrap_or_default(),
        key.expires_at.map(table::time).unwrap_or_default(),
        Vec::from_iter(limits.into_iter().flatten()).join(", "),
    ]
}
