//! API keys: their secrets are never stored.

use std::collections::HashSet;

use alloy_primitives::hex;
use serde::{Deserialize, Serialize};

use crate::clock::{self, Millis};
use crate::crypto::{random, short_hash};
use crate::{Refusal, Usdc};

/// An API key as the ledger knows it.
#[derive(Clone, Debug)]
pub struct Key {
    /// A hash of its first secret. Sessions, problems and usage belong to it, so it outlasts a rotation.
    pub id: String,
    pub name: Option<String>,
    /// `None` for a key that is never charged.
    pub balance: Option<Usdc>,
    pub per_minute: Option<u32>,
    pub restrictions: Restrictions,
    pub created_at: Millis,
    pub expires_at: Option<Millis>,
    pub revoked_at: Option<Millis>,
}

/// What a key allows, where that differs from the server's settings. The ledger stores it as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Restrictions {
    pub languages: Option<Vec<String>>,
    pub max_timeout_ms: Option<u64>,
    pub max_memory_mb: Option<u64>,
    pub max_sessions: Option<u32>,
}

impl Key {
    /// Makes a key and its secret.
    pub fn generate(name: Option<String>, balance: Option<Usdc>, per_minute: Option<u32>) -> (Self, String) {
        let (secret, created_at, restrictions) = (Self::new_secret(), clock::now(), Restrictions::default());
        let id = hash_of(&secret);
        (Self { id, name, balance, per_minute, restrictions, created_at, expires_at: None, revoked_at: None }, secret)
    }

    pub fn new_secret() -> String {
        format!("tbx_{}", hex::encode(random::<24>()))
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == hash_of("").len() && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    /// Fails if it is revoked or has expired.
    pub(crate) fn if_live(self) -> Result<Self, Refusal> {
        match self {
            Self { revoked_at: Some(_), .. } => Err(Refusal::UnknownKey),
            Self { expires_at: Some(at), .. } if at <= clock::now() => Err(Refusal::ExpiredKey),
            _ => Ok(self),
        }
    }
}

/// A secret is too random to guess from its hash, so a fast hash is enough.
pub(crate) fn hash_of(secret: &str) -> String {
    short_hash(secret.as_bytes())
}

/// Whether a secret that a buyer made up could hold 128 random bits, going by its length and alphabet.
pub(crate) fn could_be_random(secret: &str) -> bool {
    let unpadded = secret.trim_end_matches('=');
    let digits: Vec<u8> = unpadded.bytes().filter(|byte| *byte != b'-').collect();
    let long_enough = if digits.iter().all(u8::is_ascii_digit) {
        digits.len() >= 39
    } else if digits.iter().all(u8::is_ascii_hexdigit) {
        digits.len() >= 32
    } else {
        unpadded.len() >= 22
    };
    long_enough && digits.iter().collect::<HashSet<_>>().len() >= 6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_key_needs_room_for_128_bits() {
        for secret in ["9f86d081884c7d659a2feaa0c55ad015", "n4bQgYhMfWWaL-qgxVrQFQ", "n4bQgYhMfWWaL+qgxVrQFQ=="] {
            assert!(could_be_random(secret), "{secret}");
        }
        for secret in
            ["hunter2", "9f86d081884c7d659a2feaa0c55ad01", "12345678901234567890123456789012", &"xy".repeat(40)]
        {
            assert!(!could_be_random(secret), "{secret}");
        }
    }
}
