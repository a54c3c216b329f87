//! Signed proof that this server gave this answer to this request.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::clock::SECOND;
use crate::crypto::{base64url, jws};
use crate::json::Object;
use crate::ledger::Entry;

const VERSION: u32 = 1;

/// The claims of a receipt.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub version: u32,
    pub route: String,
    pub request_sha256: String,
    pub response_sha256: String,
    /// When the answer was made, in seconds since 1970.
    pub iat: i64,
    /// In dollars.
    pub amount: String,
    /// This and the next two are null for a call on an API key.
    pub network: Option<String>,
    pub payer: Option<String>,
    pub transaction: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReceiptError {
    #[error("a receipt is three runs of base64url, joined by dots")]
    Malformed,
    #[error("the key set has no `keys` list")]
    NoKeys,
    #[error("the receipt was altered, or signed by another server")]
    BadSignature,
    #[error("the token is signed but is no receipt: {0}")]
    OtherClaims(serde_json::Error),
}

impl Receipt {
    /// The receipt for an answered entry. It is the same however often it is made.
    pub(crate) fn of(entry: &Entry) -> Self {
        Self {
            version: VERSION,
            route: entry.route.clone(),
            request_sha256: entry.request.clone(),
            response_sha256: entry.response.clone().unwrap_or_default(),
            iat: entry.answered_at.unwrap_or(entry.created_at) / SECOND,
            amount: entry.amount.to_string(),
            network: entry.x402.as_ref().map(|paid| paid.network.caip2().to_owned()),
            payer: entry.x402.as_ref().map(|_| entry.payer.clone()),
            transaction: entry.settled_in(),
        }
    }

    /// Reads a receipt, if one of `keys` signed it.
    pub fn verify(token: &str, keys: &KeySet) -> Result<Self, ReceiptError> {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let parts = token
            .trim()
            .rsplit_once('.')
            .and_then(|(message, signature)| Some((message, decode(message.split_once('.')?.1)?, decode(signature)?)));
        let (message, claims, signature) = parts.ok_or(ReceiptError::Malformed)?;
        let keys = keys.0.get::<Vec<Object>>("keys").ok_or(ReceiptError::NoKeys)?;
        keys.iter()
            .filter(|key| key.text("crv").as_deref() == Some("Ed25519"))
            .filter_map(|key| decode(&key.text("x")?))
            .find(|key| UnparsedPublicKey::new(&ED25519, key).verify(message.as_bytes(), &signature).is_ok())
            .ok_or(ReceiptError::BadSignature)?;
        serde_json::from_slice(&claims).map_err(ReceiptError::OtherClaims)
    }
}

/// A JSON Web Key Set, as a server publishes it.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct KeySet(Object);

/// The key that signs receipts. It cannot move money.
pub struct ReceiptSigner {
    key: Ed25519KeyPair,
    header: String,
    jwks: Value,
}

impl ReceiptSigner {
    pub fn new(seed: &[u8; 32]) -> Self {
        let key = Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed");
        let x = base64url(key.public_key());
        // The RFC 7638 thumbprint: these members, in this order.
        let members = json!({"crv": "Ed25519", "kty": "OKP", "x": x}).to_string();
        let id = base64url(Sha256::digest(members));
        let header = json!({"alg": "EdDSA", "typ": "tollbox-receipt+jwt", "kid": id}).to_string();
        let jwks = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": id, "x": x}]});
        Self { key, header, jwks }
    }

    /// The public key, as a JSON Web Key Set.
    pub fn jwks(&self) -> &Value {
        &self.jwks
    }

    pub(crate) fn sign(&self, receipt: &Receipt) -> String {
        let claims = serde_json::to_string(receipt).expect("a receipt is plain data");
        jws(&self.header, &claims, |message| self.key.sign(message).as_ref().to_vec())
    }
}
