//! The service that checks payments against the chain and submits them.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::answer::{self, SettleOutcome, VerifyError};
use super::availability::{Availability, Endpoint};
use super::key::Provider;
use super::rejections::Rejections;
use super::{FacilitatorKey, Offer, Terms, Transfer, Version};
use crate::http::{self, HttpError};
use crate::json::Object;
use crate::{Network, Refusal, Usdc, clock};

/// For `/verify` and `/supported`, which do not wait for a transaction to be mined.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a facilitator's `/supported` shows that it cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum FacilitatorError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(
        "{0}; Coinbase's needs a valid CDP_API_KEY_ID and CDP_API_KEY_SECRET, \
         and PayAI's takes PAYAI_API_KEY_ID and PAYAI_API_KEY_SECRET"
    )]
    AccountRefused(String),
    #[error("its /supported answers {0} and lists no kinds")]
    NoKinds(StatusCode),
    #[error("it does not settle the exact scheme on {0} ({id})", id = .0.caip2())]
    UnsupportedNetwork(Network),
}

pub(crate) struct Facilitator {
    client: Client,
    url: Url,
    key: Option<FacilitatorKey>,
    timeout: Duration,
    terms: Terms,
    /// The protocol version of our requests to the facilitator. A buyer's signature is the same in both.
    version: Version,
    availability: Mutex<Availability>,
    rejections: Rejections,
}

impl Facilitator {
    /// Fails unless the facilitator answers and serves our network.
    pub async fn connect(
        client: Client,
        url: Url,
        key: Option<FacilitatorKey>,
        timeout: Duration,
        terms: Terms,
    ) -> Result<Self, FacilitatorError> {
        let mut facilitator = Self {
            client,
            url,
            key,
            timeout,
            terms,
            version: Version::V2,
            availability: Mutex::default(),
            rejections: Rejections::default(),
        };
        facilitator.version = facilitator.supported().await?;
        Ok(facilitator)
    }

    /// The newest protocol version in which the facilitator takes payments on our network.
    pub async fn supported(&self) -> Result<Version, FacilitatorError> {
        let (status, body) = http::read(self.call("supported", None, SHORT_TIMEOUT).await?).await?;
        if answer::refuses_account(status, &body) {
            return Err(FacilitatorError::AccountRefused(answer::describe(status, &body)));
        }
        let kinds: Vec<Object> = body.get("kinds").ok_or(FacilitatorError::NoKinds(status))?;
        let of_version = |number: u8| kinds.iter().filter(move |kind| kind.get("x402Version") == Some(number));
        let text = |kind: &Object, name| kind.text(name).unwrap_or_default();
        // The reference facilitator lists every v1 network, whatever chain it is on. Its v2 list is the true one.
        let speaks_v2 = of_version(2).any(|kind| text(kind, "network").starts_with("eip155:"));
        let (number, version) = if speaks_v2 { (2, Version::V2) } else { (1, Version::V1) };
        let network = self.terms.network;
        let is_ours = |kind| text(kind, "scheme") == "exact" && text(kind, "network") == version.network_name(network);
        if of_version(number).any(is_ours) { Ok(version) } else { Err(FacilitatorError::UnsupportedNetwork(network)) }
    }

    pub async fn verify(&self, offer: &Offer, transfer: &Transfer) -> Result<(), Refusal> {
        let verdict = match self.post(Endpoint::Verify, offer, transfer).await {
            Ok((status, body)) => answer::read_verification(status, &body),
            Err(error) => Err(VerifyError::Failed(error.to_string())),
        };
        let cause = match verdict {
            Ok(()) => return Ok(()),
            Err(VerifyError::Rejected(reason)) => return Err(Refusal::Declined(reason)),
            Err(VerifyError::Failed(cause)) => cause,
            Err(VerifyError::AccountRefused(cause)) => {
                self.availability.lock().verification_refused(clock::now());
                cause
            }
        };
        tracing::warn!(fault = cause, "the facilitator did not verify a payment");
        Err(Refusal::Unavailable(format!("the payment facilitator could not check the payment: {cause}")))
    }

    pub async fn settle(&self, offer: &Offer, transfer: &Transfer) -> SettleOutcome {
        let outcome = match self.post(Endpoint::Settle, offer, transfer).await {
            Ok((status, body)) => answer::read_settlement(status, &body),
            Err(HttpError::Connect(cause)) => {
                SettleOutcome::NotSent(format!("the facilitator cannot be reached: {cause}"))
            }
            Err(HttpError::NoAnswer(cause)) => {
                SettleOutcome::InDoubt { reason: format!("the facilitator failed: {cause}"), transaction: None }
            }
        };
        match &outcome {
            SettleOutcome::Settled { .. } => self.availability.lock().settled(),
            SettleOutcome::AccountRefused(reason) => {
                self.availability.lock().settlement_refused(reason.clone(), clock::now())
            }
            _ => {}
        }
        outcome
    }

    /// Why the facilitator refuses to serve this operator, if it does.
    pub fn refusal(&self) -> Option<String> {
        self.availability.lock().refusal.clone()
    }

    /// Whether the facilitator has settled nothing since it last refused this operator a settlement.
    pub fn is_unproven(&self) -> bool {
        self.availability.lock().is_unproven
    }

    /// After a refusal, sends a payment that can move no money, to learn whether the facilitator serves us again.
    pub async fn probe_if_due(&self) {
        let Some(endpoint) = self.availability.lock().start_probe(clock::now()) else { return };
        let offer = Offer {
            url: self.url.origin().ascii_serialization(),
            price: Usdc::MIN_PAYMENT,
            listing: None,
            service: None,
        };
        match self.post(endpoint, &offer, &Transfer::void(self.terms.pay_to, offer.price)).await {
            Ok((status, body)) if answer::refuses_account(status, &body) => {
                self.availability.lock().probe_refused(answer::describe(status, &body));
            }
            Ok(_) => self.availability.lock().probe_passed(endpoint),
            Err(error) => tracing::warn!(%error, "the facilitator did not answer a probe"),
        }
    }

    async fn post(
        &self,
        endpoint: Endpoint,
        offer: &Offer,
        transfer: &Transfer,
    ) -> Result<(StatusCode, Object), HttpError> {
        let request = Some(offer.facilitator_request(&self.terms, self.version, &transfer.payload()));
        let response = match endpoint {
            Endpoint::Verify => self.call("verify", request, SHORT_TIMEOUT).await?,
            Endpoint::Settle => self.call("settle", request, self.timeout).await?,
        };
        self.rejections.note(offer, response.headers());
        http::read(response).await
    }

    async fn call(
        &self,
        endpoint: &str,
        body: Option<Box<RawValue>>,
        timeout: Duration,
    ) -> Result<Response, HttpError> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{endpoint}", self.url.path().trim_end_matches('/')));
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let token = self.key.as_ref().map(|key| key.token(&method, &url, clock::now(), Uuid::new_v4()));
        let mut request = self.client.request(method, url).timeout(timeout.min(self.timeout));
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.json(&body);
        }
        Ok(request.send().await?)
    }
}

/// The facilitator to use when the operator names none.
pub(crate) fn default_url(network: Network, key: Option<&FacilitatorKey>) -> Url {
    let url = match (key.map(|key| key.provider), network) {
        (Some(Provider::Coinbase), _) => "https://api.cdp.coinbase.com/platform/v2/x402",
        (Some(Provider::PayAi), _) | (None, Network::Base) => "https://facilitator.payai.network",
        (None, Network::BaseSepolia) => "https://x402.org/facilitator",
    };
    url.parse().expect("the constant is a URL")
}
