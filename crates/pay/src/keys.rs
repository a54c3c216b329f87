//! API keys: their secrets are never stored.

use std::collections::HashSet;

use alloy_primitives::hex;

use crate::Usdc;
use crate::clock::{self, Millis};
use crate::crypto::{random, short_hash};

/// An API key as the ledger knows it.
#[derive(Clone, Debug)]
pub struct Key {
    /// A hash of the secret.
    pub id: String,
    pub name: Option<String>,
    /// `None` for a key that is never charged.
    pub balance: Option<Usdc>,
    pub per_minute: Option<u32>,
    pub created_at: Millis,
    pub revoked_at: Option<Millis>,
}

impl Key {
    /// Makes a key and its secret.
    pub fn generate(name: Option<String>, balance: Option<Usdc>, per_minute: Option<u32>) -> (Self, String) {
        let secret = format!("tbx_{}", hex::encode(random::<24>()));
        let key = Self { id: id_of(&secret), name, balance, per_minute, created_at: clock::now(), revoked_at: None };
        (key, secret)
    }

    pub fn is_id(text: &str) -> bool {
        text.len() == id_of("").len() && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    pub fn has_secret(&self, secret: &str) -> bool {
        self.id == id_of(secret)
    }
}

/// A secret is too random to guess from its hash, so a fast hash is enough.
pub(crate) fn id_of(secret: &str) -> String {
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
