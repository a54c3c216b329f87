//! The short-lived token that Coinbase's facilitator wants on each request.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use p256::ecdsa::signature::Signer;
use p256::pkcs8::DecodePrivateKey;
use reqwest::{Method, Url};
use ring::signature::Ed25519KeyPair;
use serde_json::json;

use crate::clock::{self, SECOND};
use crate::crypto::{jws, random_id};

const LIFETIME_SECONDS: i64 = 120;

/// A Coinbase Developer Platform API key. It identifies the operator, and is not the key of any wallet.
pub struct CoinbaseKey {
    id: String,
    secret: Secret,
}

enum Secret {
    Ed25519(Ed25519KeyPair),
    P256(p256::ecdsa::SigningKey),
}

impl CoinbaseKey {
    /// `secret` is as Coinbase issues it: 64 bytes of Ed25519 key in base64, or an EC key in PEM.
    pub fn new(id: &str, secret: &str) -> Result<Self, String> {
        // A PEM key copied out of Coinbase's JSON file has its line ends spelled `\n`.
        let secret = secret.replace("\\n", "\n");
        let secret = Secret::read(secret.trim())
            .ok_or("the CDP API key secret is neither an Ed25519 key (64 bytes in base64) nor an EC key in PEM")?;
        Ok(Self { id: id.trim().to_owned(), secret })
    }

    /// A bearer token that is good for this one method and URL.
    pub(crate) fn token(&self, method: &Method, url: &Url) -> String {
        let algorithm = match self.secret {
            Secret::Ed25519(_) => "EdDSA",
            Secret::P256(_) => "ES256",
        };
        let now = clock::now() / SECOND;
        let header = json!({"alg": algorithm, "kid": self.id, "typ": "JWT", "nonce": random_id()});
        let claims = json!({
            "sub": self.id, "iss": "cdp", "aud": ["cdp_service"], "nbf": now, "exp": now + LIFETIME_SECONDS,
            "uris": [format!("{method} {}{}", url.authority(), url.path())],
        });
        jws(&header.to_string(), &claims.to_string(), |message| match &self.secret {
            Secret::Ed25519(key) => key.sign(message).as_ref().to_vec(),
            Secret::P256(key) => Signer::<p256::ecdsa::Signature>::sign(key, message).to_vec(),
        })
    }
}

impl Secret {
    fn read(text: &str) -> Option<Self> {
        if text.starts_with("-----") {
            let key = p256::SecretKey::from_sec1_pem(text).ok().or(p256::SecretKey::from_pkcs8_pem(text).ok())?;
            return Some(Self::P256(key.into()));
        }
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let (seed, public) = bytes.split_at_checked(32)?;
        Ed25519KeyPair::from_seed_and_public_key(seed, public).ok().map(Self::Ed25519)
    }
}
