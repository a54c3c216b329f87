use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use serde_json::Value;
use tollbox_pay::x402::Payment;

use super::keys;
use crate::guard::Reservation;
use crate::{ApiError, App};

const LONGEST_IDEMPOTENCY_KEY: usize = 255;

/// Who is calling, and what they offer. Nothing here has been checked.
#[derive(Clone)]
pub(crate) struct Caller {
    pub address: IpAddr,
    /// The server's URL as this caller should know it.
    pub base_url: String,
    /// The secret of an API key.
    pub key: Option<String>,
    /// An x402 payment, or why it cannot be read.
    pub payment: Option<Result<Payment, String>>,
    /// What the request takes of the memory that all share.
    pub(super) reservation: Option<Arc<Reservation>>,
    idempotency_key: Option<Vec<u8>>,
}

impl Caller {
    pub fn of(app: &App, Parts { headers, extensions, .. }: &Parts) -> Result<Self, ApiError> {
        let ConnectInfo(peer) =
            extensions.get::<ConnectInfo<SocketAddr>>().ok_or_else(|| ApiError::internal("a request has no peer"))?;
        let header = |name| headers.get(name).map(|value| value.as_bytes()).filter(|value| !value.is_empty());
        let payment = header("payment-signature").or(header("x-payment"));
        Ok(Self {
            address: peer.ip(),
            base_url: app.base_url(headers),
            key: keys::bearer(headers).map(String::from),
            payment: payment.map(|header| Payment::from_header(header).map_err(|fault| fault.to_string())),
            reservation: extensions.get().cloned(),
            idempotency_key: header("idempotency-key").map(Vec::from),
        })
    }

    /// For a transport that carries its payment as JSON.
    pub fn paying(self, payment: &Value) -> Self {
        Self { payment: Some(Payment::from_json(payment).map_err(|fault| fault.to_string())), ..self }
    }

    pub fn idempotency_key(&self) -> Result<Option<String>, ApiError> {
        let Some(key) = &self.idempotency_key else { return Ok(None) };
        // The header's standard puts the key in quotes, and most clients do not.
        match str::from_utf8(key).map(|key| key.trim_matches('"')) {
            Ok(key) if key.is_ascii() && key.len() <= LONGEST_IDEMPOTENCY_KEY => Ok(Some(key.into())),
            _ => Err(ApiError::invalid(format!(
                "`Idempotency-Key` is at most {LONGEST_IDEMPOTENCY_KEY} ASCII characters"
            ))),
        }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        Self::of(app, parts)
    }
}
