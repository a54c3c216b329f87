//! The service that checks payments against the chain and submits them.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, Method, StatusCode, Url};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::answer::{self, SettleOutcome, VerifyError};
use super::availability::{Availability, Endpoint};
use super::key::Provider;
use super::{FacilitatorKey, Offer, Terms, Transfer, Version};
use crate::http::{self, HttpError};
use crate::json::Object;
use crate::{Network, Refusal, Usdc, clock};

/// For the calls that wait for no block.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Facilitator {
    client: Client,
    url: Url,
    key: Option<FacilitatorKey>,
    timeout: Duration,
    terms: Terms,
    /// The version that we speak to it. A buyer's signature is the same in both.
    version: Version,
    availability: Mutex<Availability>,
}

impl Facilitator {
    /// Fails unless the facilitator answers and serves our network.
    pub async fn connect(
        client: Client,
        url: Url,
        key: Option<FacilitatorKey>,
        timeout: Duration,
        terms: Terms,
    ) -> Result<Self, String> {
        let mut facilitator =
            Self { client, url, key, timeout, terms, version: Version::V2, availability: Mutex::default() };
        let origin = facilitator.url.origin().ascii_serialization();
        facilitator.version = facilitator.supported().await.map_err(|fault| {
            format!("the facilitator at {origin} cannot be used: {fault}. Check --facilitator and --network")
        })?;
        Ok(facilitator)
    }

    /// The newest version in which it takes payments on our network.
    pub async fn supported(&self) -> Result<Version, String> {
        let (status, answer) = self.call("supported", None, SHORT_TIMEOUT).await.map_err(|error| error.to_string())?;
        if answer::refuses_account(status, &answer) {
            return Err(format!(
                "{}; Coinbase's needs a valid CDP_API_KEY_ID and CDP_API_KEY_SECRET, \
                 and PayAI's takes PAYAI_API_KEY_ID and PAYAI_API_KEY_SECRET",
                answer::describe(status, &answer)
            ));
        }
        let kinds =
            answer.get::<Vec<Object>>("kinds").ok_or(format!("its /supported answers {status} and lists no kinds"))?;
        let network = self.terms.network;
        let serves = |number: u8, is_network: &dyn Fn(&str) -> bool| {
            let kinds = kinds.iter().filter(|kind| kind.get("x402Version") == Some(number));
            kinds.filter(|kind| kind.text("network").is_some_and(|name| is_network(&name))).collect::<Vec<_>>()
        };
        // The reference facilitator lists every v1 network, whatever chain it is on. Its v2 list is the true one.
        let speaks_v2 = !serves(2, &|name| name.starts_with("eip155:")).is_empty();
        let (number, version) = if speaks_v2 { (2, Version::V2) } else { (1, Version::V1) };
        let ours = serves(number, &|name| name == version.network_name(network));
        let version = ours.iter().any(|kind| kind.text("scheme").as_deref() == Some("exact")).then_some(version);
        version.ok_or(format!("it does not settle the exact scheme on {network} ({})", network.caip2()))
    }

    pub async fn verify(&self, offer: &Offer, transfer: &Transfer) -> Result<(), Refusal> {
        let verdict = match self.post(Endpoint::Verify, offer, transfer).await {
            Ok((status, body)) => answer::read_verification(status, &body),
            Err(error) => Err(VerifyError::Failed(error.to_string())),
        };
        let fault = match verdict {
            Ok(()) => return Ok(()),
            Err(VerifyError::Rejected(reason)) => return Err(Refusal::Declined(reason)),
            Err(VerifyError::Failed(fault)) => fault,
            Err(VerifyError::AccountRefused(fault)) => {
                self.availability.lock().verification_refused(clock::now());
                fault
            }
        };
        tracing::warn!(fault, "the facilitator did not verify a payment");
        Err(Refusal::Unavailable(format!("the payment facilitator could not check the payment: {fault}")))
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

    /// Whether it has settled nothing since it last refused this operator a settlement.
    pub fn is_unproven(&self) -> bool {
        self.availability.lock().is_unproven
    }

    /// After a refusal, sends a payment that can move no money, to learn whether the facilitator serves us again.
    pub async fn probe_if_due(&self) {
        let Some(endpoint) = self.availability.lock().start_probe(clock::now()) else { return };
        let offer = Offer { url: self.url.origin().ascii_serialization(), price: Usdc::MIN_PAYMENT, listing: None };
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
        match endpoint {
            Endpoint::Verify => self.call("verify", request, SHORT_TIMEOUT).await,
            Endpoint::Settle => self.call("settle", request, self.timeout).await,
        }
    }

    async fn call(
        &self,
        endpoint: &str,
        body: Option<Box<RawValue>>,
        timeout: Duration,
    ) -> Result<(StatusCode, Object), HttpError> {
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
        http::exchange(request).await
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
