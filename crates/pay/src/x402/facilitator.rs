//! The service that checks payments against the chain and submits them.

use std::time::Duration;

use reqwest::{Client, Method, StatusCode, Url};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{CoinbaseKey, Offer, Terms, Transfer, Version};
use crate::evm::{Word, from_hex, to_hex};
use crate::{Network, Refusal, http};

/// For the calls that wait for no block.
const QUICK: Duration = Duration::from_secs(10);
const LONGEST_REASON: usize = 200;

pub(crate) struct Facilitator {
    client: Client,
    url: Url,
    key: Option<CoinbaseKey>,
    timeout: Duration,
    terms: Terms,
    /// The version that we speak to it. A buyer's signature is the same in both.
    version: Version,
}

/// What the facilitator says of a settlement.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Paid {
        transaction: Option<String>,
    },
    /// This attempt moved no money.
    Refused(String),
    /// The nonce has been used, by a transfer to us or by something else.
    Spent(String),
    /// This attempt may or may not move money.
    Unclear(String),
}

impl Facilitator {
    /// Fails unless the facilitator answers and serves our network.
    pub async fn connect(
        client: Client,
        url: Url,
        key: Option<CoinbaseKey>,
        timeout: Duration,
        terms: Terms,
    ) -> Result<Self, String> {
        let mut facilitator = Self { client, url, key, timeout, terms, version: Version::V2 };
        let origin = facilitator.url.origin().ascii_serialization();
        facilitator.version = facilitator.supported().await.map_err(|fault| {
            format!("the facilitator at {origin} cannot be used: {fault}. Check --facilitator and --network")
        })?;
        Ok(facilitator)
    }

    /// The newest version in which it takes payments on our network.
    pub async fn supported(&self) -> Result<Version, String> {
        let (status, answer) = self.call("supported", None, QUICK).await?;
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(format!("it answers {status}; Coinbase's needs a valid CDP_API_KEY_ID and CDP_API_KEY_SECRET"));
        }
        let kinds = answer["kinds"].as_array().ok_or(format!("its /supported answers {status} and lists no kinds"))?;
        let network = self.terms.network;
        let offers = |number: u8, version: Version| {
            let name = version.network_name(network);
            let fits =
                |kind: &Value| kind["x402Version"] == number && kind["scheme"] == "exact" && kind["network"] == name;
            kinds.iter().any(fits).then_some(version)
        };
        // The reference facilitator lists every v1 network, whatever chain it is on. Its v2 list is the true one.
        let speaks_v2 = kinds.iter().any(|kind| {
            kind["x402Version"] == 2 && kind["network"].as_str().is_some_and(|name| name.starts_with("eip155:"))
        });
        let version = if speaks_v2 { offers(2, Version::V2) } else { offers(1, Version::V1) };
        version.ok_or(format!("it does not settle the exact scheme on {network} ({})", network.caip2()))
    }

    pub async fn verify(&self, offer: &Offer, transfer: &Transfer) -> Result<(), Refusal> {
        let request = offer.facilitator_request(&self.terms, self.version, &transfer.payload);
        let fault = match self.call("verify", Some(request), QUICK).await {
            Ok((status, answer)) => match (answer["isValid"].as_bool(), reason(&answer["invalidReason"])) {
                (Some(true), _) if status.is_success() => return Ok(()),
                (Some(false), reason) if is_verdict(status, &reason) => return Err(Refusal::Declined(reason)),
                (_, reason) => format!("it answered {status}: {reason}"),
            },
            Err(fault) => fault,
        };
        tracing::warn!(fault, "the facilitator did not verify a payment");
        Err(Refusal::Unavailable(format!("the payment facilitator could not check the payment: {fault}")))
    }

    pub async fn settle(&self, offer: &Offer, transfer: &Transfer) -> Report {
        let request = offer.facilitator_request(&self.terms, self.version, &transfer.payload);
        match self.call("settle", Some(request), self.timeout).await {
            Ok((status, answer)) => Report::read(status, &answer),
            Err(fault) => Report::Unclear(format!("the facilitator failed: {fault}")),
        }
    }

    async fn call(
        &self,
        endpoint: &str,
        body: Option<Box<RawValue>>,
        timeout: Duration,
    ) -> Result<(StatusCode, Value), String> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{endpoint}", self.url.path().trim_end_matches('/')));
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let token = self.key.as_ref().map(|key| key.token(&method, &url));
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
pub(crate) fn default_url(network: Network, has_coinbase_key: bool) -> Url {
    let url = match (has_coinbase_key, network) {
        (true, _) => "https://api.cdp.coinbase.com/platform/v2/x402",
        (false, Network::Base) => "https://facilitator.payai.network",
        (false, Network::BaseSepolia) => "https://x402.org/facilitator",
    };
    url.parse().expect("the constant is a URL")
}

impl Report {
    fn read(status: StatusCode, answer: &Value) -> Self {
        let reason = reason(&answer["errorReason"]);
        match answer["success"].as_bool() {
            Some(true) if status.is_success() => {
                Self::Paid { transaction: answer["transaction"].as_str().and_then(from_hex::<Word>).map(to_hex) }
            }
            Some(false) if mentions(&reason, &["already_used", "already used", "is used", "duplicate"]) => {
                Self::Spent(reason)
            }
            Some(false) if is_verdict(status, &reason) => Self::Refused(reason),
            _ => Self::Unclear(format!("the facilitator answered {status}: {reason}")),
        }
    }
}

fn reason(field: &Value) -> String {
    let text = field.as_str().filter(|text| !text.is_empty()).unwrap_or("no reason given");
    text.chars().filter(|letter| !letter.is_control()).take(LONGEST_REASON).collect()
}

/// Whether a "no" is about the payment, and not about the facilitator's own trouble. Reasons are open strings.
fn is_verdict(status: StatusCode, reason: &str) -> bool {
    let in_trouble = status.is_server_error() || matches!(status.as_u16(), 401 | 403 | 408 | 429);
    let names_a_fault = reason.starts_with("invalid_") || reason.starts_with("insufficient_");
    !mentions(reason, &["pending", "timeout", "timed_out", "timed out", "unexpected"]) && (names_a_fault || !in_trouble)
}

fn mentions(reason: &str, words: &[&str]) -> bool {
    let reason = reason.to_lowercase();
    words.iter().any(|word| reason.contains(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(status: u16, reason: &str) -> Report {
        Report::read(StatusCode::from_u16(status).unwrap(), &json!({"success": false, "errorReason": reason}))
    }

    #[test]
    fn only_a_verdict_on_the_payment_counts_as_unpaid() {
        assert!(matches!(refusal(200, "insufficient_funds"), Report::Refused(_)));
        assert!(matches!(refusal(500, "invalid_exact_evm_signature"), Report::Refused(_)));
        assert!(matches!(refusal(400, "invalid_exact_evm_nonce_already_used"), Report::Spent(_)));
        assert!(matches!(refusal(200, "settlement_pending"), Report::Unclear(_)));
        assert!(matches!(refusal(200, "unexpected_settle_error"), Report::Unclear(_)));
        assert!(matches!(refusal(502, "socket hang up"), Report::Unclear(_)));
        assert!(matches!(Report::read(StatusCode::OK, &Value::Null), Report::Unclear(_)));
    }
}
