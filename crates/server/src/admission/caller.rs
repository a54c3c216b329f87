use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::Value;
use tollbox_pay::x402::Payment;

use super::keys;
use crate::guard::Client;
use crate::http::ApiError;

const MAX_IDEMPOTENCY_KEY: usize = 255;

/// Who is calling, and what they offer. Nothing here has been checked.
#[derive(Clone)]
pub(crate) struct Caller {
    pub client: Client,
    /// The secret of an API key.
    pub key: Option<String>,
    /// An x402 payment, or why it cannot be read.
    pub payment: Option<Result<Payment, String>>,
    idempotency_key: Option<Vec<u8>>,
}

impl Caller {
    /// For a transport that carries its payment as JSON.
    pub fn paying(self, payment: &Value) -> Self {
        Self { payment: Some(Payment::from_json(payment).map_err(|fault| fault.to_string())), ..self }
    }

    /// For a request that makes several purchases.
    pub fn without_idempotency_key(self) -> Self {
        Self { idempotency_key: None, ..self }
    }

    pub fn idempotency_key(&self) -> Result<Option<String>, ApiError> {
        let Some(key) = &self.idempotency_key else { return Ok(None) };
        // The header's standard puts the key in quotes, and most clients do not.
        match str::from_utf8(key).map(|key| key.trim_matches('"')) {
            Ok(key) if key.is_ascii() && key.len() <= MAX_IDEMPOTENCY_KEY => Ok(Some(key.into())),
            _ => Err(ApiError::invalid(format!("`Idempotency-Key` is at most {MAX_IDEMPOTENCY_KEY} ASCII characters"))),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let client = Client::from_request_parts(parts, state).await?;
        let header = |name| parts.headers.get(name).map(|value| value.as_bytes()).filter(|value| !value.is_empty());
        let payment = header("payment-signature").or(header("x-payment"));
        Ok(Self {
            client,
            key: keys::bearer(&parts.headers).map(String::from),
            payment: payment.map(|header| Payment::from_header(header).map_err(|fault| fault.to_string())),
            idempotency_key: header("idempotency-key").map(Vec::from),
        })
    }
}
