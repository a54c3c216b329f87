//! The operator's API key at a hosted facilitator, and the short-lived token that it signs for each request.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use p256::ecdsa::signature::Signer;
use p256::pkcs8::DecodePrivateKey;
use reqwest::{Method, Url};
use ring::signature::Ed25519KeyPair;
use serde_json::json;
use uuid::Uuid;

use crate::clock::{Millis, SECOND};
use crate::crypto::jws;

const LIFETIME_SECONDS: i64 = 120;

/// An API key identifies the operator. It is not the key of any wallet.
pub struct FacilitatorKey {
    pub(crate) provider: Provider,
    id: String,
    secret: Secret,
}

#[derive(Clone, Copy)]
pub(crate) enum Provider {
    Coinbase,
    PayAi,
}

enum Secret {
    Ed25519(Ed25519KeyPair),
    P256(p256::ecdsa::SigningKey),
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("the CDP API key secret is neither an Ed25519 key (64 bytes in base64) nor an EC key in PEM")]
    Coinbase,
    #[error("the PayAI API key secret is not an Ed25519 key (PKCS #8 in base64, with or without payai_sk_ before it)")]
    PayAi,
}

impl FacilitatorKey {
    /// `secret` is as Coinbase issues it: 64 bytes of Ed25519 key in base64, or an EC key in PEM.
    pub fn coinbase(id: &str, secret: &str) -> Result<Self, KeyError> {
        // A PEM key copied out of Coinbase's JSON file has its line ends spelled `\n`.
        let secret = read_coinbase_secret(secret.replace("\\n", "\n").trim()).ok_or(KeyError::Coinbase)?;
        Ok(Self { provider: Provider::Coinbase, id: id.trim().to_owned(), secret })
    }

    /// `secret` is as PayAI issues it: `payai_sk_`, and then an Ed25519 key as PKCS #8 in base64.
    pub fn payai(id: &str, secret: &str) -> Result<Self, KeyError> {
        let der = decode_base64(secret.trim().trim_start_matches("payai_sk_")).ok_or(KeyError::PayAi)?;
        let key = Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der).map_err(|_| KeyError::PayAi)?;
        Ok(Self { provider: Provider::PayAi, id: id.trim().to_owned(), secret: Secret::Ed25519(key) })
    }

    /// A bearer token for one request. Coinbase's is good for this method and URL alone.
    pub(crate) fn token(&self, method: &Method, url: &Url, now: Millis, nonce: Uuid) -> String {
        let algorithm = match self.secret {
            Secret::Ed25519(_) => "EdDSA",
            Secret::P256(_) => "ES256",
        };
        let (issued, expires) = (now / SECOND, now / SECOND + LIFETIME_SECONDS);
        let (header, claims) = match self.provider {
            Provider::Coinbase => (
                json!({"alg": algorithm, "kid": self.id, "typ": "JWT", "nonce": nonce.simple().to_string()}),
                json!({
                    "sub": self.id, "iss": "cdp", "aud": ["cdp_service"], "nbf": issued, "exp": expires,
                    "uris": [format!("{method} {}{}", url.authority(), url.path())],
                }),
            ),
            Provider::PayAi => (
                json!({"alg": algorithm, "typ": "JWT", "kid": self.id}),
                json!({
                    "sub": self.id, "iss": "payai-merchant", "iat": issued, "exp": expires, "jti": nonce.to_string(),
                }),
            ),
        };
        jws(&header.to_string(), &claims.to_string(), |message| match &self.secret {
            Secret::Ed25519(key) => key.sign(message).as_ref().to_vec(),
            Secret::P256(key) => Signer::<p256::ecdsa::Signature>::sign(key, message).to_vec(),
        })
    }
}

fn read_coinbase_secret(text: &str) -> Option<Secret> {
    if text.starts_with("-----") {
        let key = p256::SecretKey::from_sec1_pem(text).ok().or(p256::SecretKey::from_pkcs8_pem(text).ok())?;
        return Some(Secret::P256(key.into()));
    }
    let bytes = decode_base64(text)?;
    let (seed, public) = bytes.split_at_checked(32)?;
    Ed25519KeyPair::from_seed_and_public_key(seed, public).ok().map(Secret::Ed25519)
}

/// Takes either alphabet, with or without padding.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=').replace('-', "+").replace('_', "/")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `@payai/facilitator` 2.4.1 made the expected token from this throwaway key, clock and UUID.
    #[test]
    fn a_payai_token_is_the_one_that_payais_library_makes() {
        let secret = "MC4CAQAwBQYDK2VwBCIEIPv7+/v7+/v7+/v7+/v7+/v7+/v7+/v7+/v7+/v7+/v7";
        let expected = [
            "eyJhbGciOiJFZERTQSIsInR5cCI6IkpXVCIsImtpZCI6ImtleS1pZCJ9",
            "eyJzdWIiOiJrZXktaWQiLCJpc3MiOiJwYXlhaS1tZXJjaGFudCIsImlhdCI6MTgwMDAwMDAwMCwiZXhwIjoxODAwMD\
             AwMTIwLCJqdGkiOiIwMDAwMDAwMC0wMDAwLTQwMDAtODAwMC0wMDAwMDAwMDA0MDIifQ",
            "5jcXpuf9TL54AInxb_0kV6fOjvx0MXQy-jFgg2yvVcyPnMoq54iIz4SyONTSpQUJqJaqkY0-I4JUNA1G-gYyBg",
        ];
        let (url, nonce) = ("http://localhost/settle".parse().unwrap(), "00000000-0000-4000-8000-000000000402");
        for secret in [format!(" payai_sk_{secret}\n"), secret.into(), secret.replace('+', "-").replace('/', "_")] {
            let key = FacilitatorKey::payai("key-id", &secret).unwrap();
            assert_eq!(key.token(&Method::POST, &url, 1_800_000_000_000, nonce.parse().unwrap()), expected.join("."));
        }
        assert!(FacilitatorKey::payai("key-id", &secret[4..]).is_err());
    }
}
