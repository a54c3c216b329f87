//! A sale or its refusal, as HTTP.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use serde::Serialize;
use serde_json::value::RawValue;
use tollbox_pay::x402::{Offer, Payment, Version};
use tollbox_pay::{Delivery, Refusal, Sale, Settlement};

use super::Shop;
use crate::ApiError;
use crate::http::json;

const CHUNK: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("this call needs a payment or an API key")]
    Unpaid,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl From<tollbox_engine::Error> for Failure {
    fn from(error: tollbox_engine::Error) -> Self {
        Self::Api(error.into())
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let (status, code) = match refusal {
            Refusal::Malformed(_) => (StatusCode::BAD_REQUEST, "invalid_payment"),
            Refusal::UnfitKey(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Refusal::UnknownKey => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Refusal::Declined(_) | Refusal::NotSettled(_) => (StatusCode::PAYMENT_REQUIRED, "payment_required"),
            Refusal::InsufficientCredit { .. } => (StatusCode::PAYMENT_REQUIRED, "insufficient_credit"),
            Refusal::Reused(_) => (StatusCode::CONFLICT, "payment_reused"),
            Refusal::RateLimited { .. } => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            Refusal::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "payment_unavailable"),
            Refusal::Pending(_) => (StatusCode::SERVICE_UNAVAILABLE, "settlement_pending"),
        };
        let mut error = Self::new(status, code, refusal.to_string());
        if let Refusal::RateLimited { retry_after, .. } = refusal {
            error.retry_seconds = retry_after.as_secs() + 1;
        }
        error
    }
}

pub(super) fn no_key() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "unauthorized",
        "this call needs an API key, sent as `Authorization: Bearer KEY`",
    )
}

impl Shop {
    pub(super) fn respond(&self, outcome: Result<Sale, Failure>, offer: &Offer, payment: Option<&Payment>) -> Response {
        let settlement_header = match payment.map(|payment| payment.version) {
            Some(Version::V1) => "x-payment-response",
            _ => "payment-response",
        };
        let terms = self.cashier.terms();
        let mut not_settled = None;
        let error = match outcome {
            Ok(sale) => return deliver(sale, settlement_header),
            Err(Failure::Api(error)) => error,
            Err(Failure::Unpaid) if terms.is_none() => no_key(),
            Err(Failure::Unpaid) => {
                let message = format!("payment required: ${} in USDC over x402, or an API key", offer.price);
                ApiError::new(StatusCode::PAYMENT_REQUIRED, "payment_required", message)
            }
            Err(Failure::Refused(refusal)) => {
                if let (Refusal::NotSettled(reason), Some(payment), Some(terms)) = (&refusal, payment, terms) {
                    let settlement = Settlement::new(payment, terms.network, Err(reason.clone()));
                    not_settled = Some([(settlement_header, settlement.header())]);
                }
                refusal.into()
            }
        };
        let Some(terms) = terms.filter(|_| error.status == StatusCode::PAYMENT_REQUIRED) else {
            return error.into_response();
        };
        // One answer serves both versions: v2 reads the header, and v1 the body.
        let challenge = offer.challenge(terms, &error.message);
        let body = ChallengeBody {
            success: false,
            code: error.code,
            error: &error.message,
            x402_version: 1,
            accepts: &challenge.v1_accepts,
        };
        let body = json(serde_json::to_vec(&body).expect("a challenge is plain data").into());
        let headers = ([("payment-required", challenge.header())], [(header::CACHE_CONTROL, "no-store")]);
        (error.status, headers, not_settled, body).into_response()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChallengeBody<'a> {
    success: bool,
    code: &'a str,
    error: &'a str,
    x402_version: u8,
    accepts: &'a RawValue,
}

fn deliver(
    Sale { body, receipt, settlement, replayed, timing, delivery }: Sale,
    settlement_header: &'static str,
) -> Response {
    let [facilitator, job] = [timing.facilitator, timing.work].map(|time| time.as_secs_f64() * 1000.0);
    (
        [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "private, no-store")],
        [
            ("tollbox-receipt", receipt),
            ("server-timing", format!("facilitator;dur={facilitator:.2}, job;dur={job:.2}")),
        ],
        settlement.map(|settlement| [(settlement_header, settlement.header())]),
        replayed.then_some([("tollbox-replayed", "true")]),
        Body::new(Parcel { rest: body, delivery: Some(delivery) }),
    )
        .into_response()
}

/// A body that confirms its delivery as its last piece goes out, so that a download cut short counts as undelivered.
struct Parcel {
    rest: Bytes,
    delivery: Option<Delivery>,
}

impl http_body::Body for Parcel {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.rest.len().min(CHUNK);
        let piece = self.rest.split_to(length);
        let is_last = self.rest.is_empty();
        if let Some(delivery) = self.delivery.take_if(|_| is_last) {
            delivery.confirm();
        }
        Poll::Ready((length > 0).then(|| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.rest.len() as u64)
    }
}
