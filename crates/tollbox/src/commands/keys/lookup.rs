//! Finds a key by what the operator calls it.

use anyhow::{Context, Result, bail};
use clap::Args;
use tollbox_pay::Key;
use tollbox_pay::ledger::Ledger;

/// With fewer digits of an id, a typo could match another key.
const MIN_ID_PREFIX: usize = 6;

#[derive(Args)]
pub struct Named {
    /// The key itself, its name, or the start of its id
    key: String,
}

impl Named {
    pub async fn find(&self, ledger: &dyn Ledger) -> Result<Key> {
        let mut found = matching(ledger, &self.key).await?;
        found.retain(|key| key.revoked_at.is_none());
        if found.len() > 1 {
            bail!(
                "that could be any of {}; give one's id",
                Vec::from_iter(found.into_iter().map(|key| key.id)).join(", ")
            );
        }
        found.pop().context("no live key has that secret, name or id; `tollbox keys list` shows them")
    }
}

/// The keys of this secret, name or start of an id, revoked ones too.
pub async fn matching(ledger: &dyn Ledger, wanted: &str) -> Result<Vec<Key>> {
    let wanted = wanted.trim();
    if let Some((key, _)) = ledger.key_by_secret(wanted).await? {
        return Ok(vec![key]);
    }
    let (mut keys, lowercase) = (ledger.keys().await?, wanted.to_lowercase());
    // Names may differ only by case.
    let has_exact_name = keys.iter().any(|key| key.name.as_deref() == Some(wanted));
    let is_named = |name: &String| if has_exact_name { name == wanted } else { name.to_lowercase() == lowercase };
    keys.retain(|key| key.name.iter().any(is_named) || wanted.len() >= MIN_ID_PREFIX && key.id.starts_with(&lowercase));
    Ok(keys)
}
