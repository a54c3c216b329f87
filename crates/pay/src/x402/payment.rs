//! A buyer's payment: read from the wire, and checked as far as can be without the chain.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Value, json};

use super::Terms;
use crate::clock::{self, Millis, SECOND};
use crate::crypto::{random, short_hash};
use crate::evm::{self, Address, Word, from_hex, keccak, to_hex};
use crate::{Network, Refusal, Usdc};

const LONGEST_HEADER: usize = 64 << 10;
/// Room for a smart wallet's signature with the call that deploys the wallet.
const LONGEST_SIGNATURE: usize = 8 << 10;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

/// A payment as a buyer sent it. Nothing in it has been checked but its shape.
#[derive(Clone, Debug)]
pub struct Payment {
    pub version: Version,
    scheme: String,
    network: String,
    asset: Option<String>,
    pub(crate) transfer: Transfer,
    /// The id from the `payment-identifier` extension.
    pub(crate) identifier: Option<String>,
}

impl Payment {
    /// Reads the value of a `PAYMENT-SIGNATURE` or `X-PAYMENT` header.
    pub fn from_header(header: &[u8]) -> Result<Self, Refusal> {
        let malformed = |fault: String| Refusal::Malformed(format!("the payment header {fault}"));
        if header.len() > LONGEST_HEADER {
            return Err(malformed(format!("is longer than {LONGEST_HEADER} bytes")));
        }
        let json = BASE64.decode(header.trim_ascii()).map_err(|_| malformed("is not standard base64".into()))?;
        let json = crate::json::parse(&json).map_err(|error| malformed(format!("does not hold JSON: {error}")))?;
        Self::from_json(&json)
    }

    pub fn from_json(json: &Value) -> Result<Self, Refusal> {
        let text = |path| field(json, path, "a string", |text| Some(text.to_owned()));
        let version = field(json, "/x402Version", "1 or 2", |text| match text {
            "1" => Some(Version::V1),
            "2" => Some(Version::V2),
            _ => None,
        })?;
        let (scheme, network) = match version {
            Version::V1 => (text("/scheme")?, text("/network")?),
            Version::V2 => (text("/accepted/scheme")?, text("/accepted/network")?),
        };
        let id = "/extensions/payment-identifier/info/id";
        let identifier = json.pointer(id).filter(|id| !id.is_null()).map(|_| {
            field(json, id, "16 to 128 letters, digits, - or _", |id| {
                let fits = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
                (fits && (16..=128).contains(&id.len())).then(|| id.to_owned())
            })
        });
        let (transfer, asset) = (Transfer::read(json)?, text("/accepted/asset").ok());
        Ok(Self { version, scheme, network, asset, transfer, identifier: identifier.transpose()? })
    }

    /// The ledger's name for this payment. It comes from parsed values, so no respelling makes a second one.
    pub(crate) fn id(&self, network: Network) -> String {
        let Transfer { from, nonce, .. } = &self.transfer;
        short_hash(&[network.caip2().as_bytes(), network.asset().as_bytes(), &from.0, nonce].concat())
    }

    /// Checks that this pays `price` on our terms, and is valid from now until `needed_until`.
    pub(crate) fn check(&self, terms: &Terms, price: Usdc, needed_until: Millis) -> Result<(), Refusal> {
        let (Terms { network, pay_to }, transfer, now) = (*terms, &self.transfer, clock::now());
        let fault = if self.scheme != "exact" {
            "unsupported_scheme: only the exact scheme is taken".to_owned()
        } else if self.network.parse() != Ok(network) {
            format!("invalid_network: pay on {network} ({})", network.caip2())
        } else if self.asset.as_ref().is_some_and(|asset| !network.is_asset(asset)) {
            format!("invalid_payment_requirements: pay in USDC, {}", network.asset())
        } else if transfer.to != pay_to {
            format!("invalid_exact_evm_payload_recipient_mismatch: pay to {pay_to}")
        } else if transfer.value != evm::word(price.units()) {
            format!("invalid_exact_evm_payload_authorization_value_mismatch: pay exactly {} (${price})", price.units())
        } else if clock::from_seconds(evm::saturate(&transfer.valid_after)) > now {
            "invalid_exact_evm_payload_authorization_valid_after: the payment is not valid yet".to_owned()
        } else if transfer.expires_at() < needed_until {
            format!(
                "invalid_exact_evm_payload_authorization_valid_before: the payment has to stay valid for {} s more, \
                 so that the job can run and settle",
                (needed_until - now) / SECOND + 1
            )
        } else {
            return Ok(());
        };
        Err(Refusal::Declined(fault))
    }
}

/// A signed EIP-3009 `TransferWithAuthorization`: the `payload` of a payment in either version.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub(crate) from: Address,
    pub(crate) to: Address,
    pub(crate) value: Word,
    valid_after: Word,
    valid_before: Word,
    pub(crate) nonce: Word,
    signature: Vec<u8>,
    /// The same, in the wire's form.
    pub(crate) payload: Value,
}

impl Transfer {
    /// Reads the `payload` member of `payment`.
    pub(crate) fn read(payment: &Value) -> Result<Self, Refusal> {
        let path = |name| format!("/payload/authorization/{name}");
        let address = |name| field(payment, &path(name), "an address", |text| from_hex(text).map(Address));
        let number = |name| {
            field(payment, &path(name), "a whole number", |text| Some((evm::word_from_decimal(text)?, text.to_owned())))
        };
        let (from, to) = (address("from")?, address("to")?);
        let (value, after, before) = (number("value")?, number("validAfter")?, number("validBefore")?);
        let nonce: Word = field(payment, &path("nonce"), "32 bytes in hexadecimal", from_hex)?;
        let signature = field(payment, "/payload/signature", "at most 8 KiB in hexadecimal", |text| {
            from_hex::<Vec<u8>>(text).filter(|bytes| bytes.len() <= LONGEST_SIGNATURE)
        })?;
        let payload = json!({
            "signature": to_hex(&signature),
            "authorization": {
                "from": from.to_string(), "to": to.to_string(), "value": value.1,
                "validAfter": after.1, "validBefore": before.1, "nonce": to_hex(nonce),
            },
        });
        Ok(Self { from, to, value: value.0, valid_after: after.0, valid_before: before.0, nonce, signature, payload })
    }

    /// A well-formed transfer that can move no money: it expired in 1970, and nobody signed it.
    pub(crate) fn void(to: Address, value: Usdc) -> Self {
        let authorization = json!({
            "from": to_hex([1; 20]), "to": to.to_string(), "value": value.units(),
            "validAfter": 0, "validBefore": 0, "nonce": to_hex(random::<32>()),
        });
        let payment = json!({"payload": {"signature": to_hex([0; 65]), "authorization": authorization}});
        Self::read(&payment).expect("the transfer is well-formed")
    }

    /// As the ledger keeps it, for [`Self::read`].
    pub(crate) fn stored(&self) -> String {
        json!({"payload": self.payload}).to_string()
    }

    pub fn nonce(&self) -> String {
        to_hex(self.nonce)
    }

    pub(crate) fn expires_at(&self) -> Millis {
        clock::from_seconds(evm::saturate(&self.valid_before))
    }

    /// The EIP-712 digest that the buyer signed.
    pub(crate) fn digest(&self, network: Network) -> Word {
        let kind = keccak(
            "TransferWithAuthorization(address from,address to,uint256 value,\
             uint256 validAfter,uint256 validBefore,bytes32 nonce)",
        );
        let fields =
            [kind, self.from.word(), self.to.word(), self.value, self.valid_after, self.valid_before, self.nonce];
        keccak([&b"\x19\x01"[..], &network.domain_separator(), &keccak(fields.as_flattened())].concat())
    }

    /// Whether the payer's own key signed this. If not it may yet be a smart wallet's, which only the chain can tell.
    pub(crate) fn is_signed_by_payer(&self, network: Network) -> bool {
        Address::recover(&self.digest(network), &self.signature) == Some(self.from)
    }

    pub(crate) fn is_copy_of(&self, other: &Self, network: Network) -> bool {
        self.signature == other.signature && self.digest(network) == other.digest(network)
    }
}

/// Reads the string or number at `path`, or says what it should have been.
fn field<T>(json: &Value, path: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Result<T, Refusal> {
    let value = match json.pointer(path) {
        Some(Value::String(text)) => read(text),
        Some(Value::Number(number)) => read(&number.to_string()),
        _ => None,
    };
    value.ok_or_else(|| Refusal::Malformed(format!("the payment's {} must be {expected}", path[1..].replace('/', "."))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A payment made by `@x402/fetch`, with a throwaway key.
    fn sample() -> Value {
        json!({
            "x402Version": 2,
            "accepted": {"scheme": "exact", "network": "eip155:84532"},
            "payload": {
                "authorization": {
                    "from": "0x0E874506b6576Fa2E1F81cC3Ade7E841FcFD5914",
                    "to": "0x3daE1843Fdd10fd143E9Bec5f0A13153FD550979",
                    "value": "10000", "validAfter": "0", "validBefore": "1798198160",
                    "nonce": "0x67ac9c195aa68ebcdfb7834b50619a2c63859a10e3937b44e23f28130a2c3ed7",
                },
                "signature": "0xa8f4772402e461d0a6875501de9ce369eea3a01e98a2d319286d0cd75809e9ad\
                              209bfb03ce97edcedb1f263cd0df52d1b75ff31c072c59fc2a9aeb0e599484cf1c",
            },
        })
    }

    fn altered(path: &str, value: Value) -> Result<Payment, Refusal> {
        let mut json = sample();
        *json.pointer_mut(path).unwrap() = value;
        Payment::from_json(&json)
    }

    #[test]
    fn a_real_signature_recovers_to_its_payer_on_its_network_alone() {
        let transfer = Payment::from_header(BASE64.encode(sample().to_string()).as_bytes()).unwrap().transfer;
        let digest = "0x1d34dd2edeb1e4c1be110270fd477fe166687f8261d1af6eaf76bdaf3ee64663";
        assert_eq!(to_hex(transfer.digest(Network::BaseSepolia)), digest);
        assert!(transfer.is_signed_by_payer(Network::BaseSepolia));
        assert!(!transfer.is_signed_by_payer(Network::Base));
        let forged = altered("/payload/authorization/value", json!("10001")).unwrap();
        assert!(!forged.transfer.is_signed_by_payer(Network::BaseSepolia));
    }

    #[test]
    fn a_respelled_payment_is_the_same_payment() {
        let (network, original) = (Network::BaseSepolia, Payment::from_json(&sample()).unwrap());
        for (name, value) in [
            ("from", json!("0x0e874506b6576fa2e1f81cc3ade7e841fcfd5914")),
            ("nonce", json!(original.transfer.nonce().to_uppercase())),
            ("value", json!(10000)),
            ("value", json!("010000")),
        ] {
            let copy = altered(&format!("/payload/authorization/{name}"), value).unwrap();
            assert_eq!(copy.id(network), original.id(network));
            assert!(copy.transfer.is_copy_of(&original.transfer, network));
        }
    }

    #[test]
    fn a_malformed_payment_names_its_fault() {
        for (path, value, fault) in [
            ("/x402Version", json!(3), "x402Version must be 1 or 2"),
            ("/accepted", json!([]), "accepted.scheme"),
            ("/payload/signature", json!("0xzz"), "payload.signature"),
            ("/payload/authorization/nonce", json!("0x01"), "payload.authorization.nonce"),
            ("/payload/authorization/value", json!(-1), "payload.authorization.value"),
            ("/payload/authorization/from", json!("é"), "payload.authorization.from"),
        ] {
            let error = altered(path, value).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn fuzzed_payments_never_pass_for_another_signed_transfer() {
        let (network, original) = (Network::BaseSepolia, Payment::from_json(&sample()).unwrap().transfer);
        let mut v1 =
            json!({ "x402Version": 1, "scheme": "exact", "network": "base-sepolia", "payload": sample()["payload"] });
        v1["extensions"] = json!({ "payment-identifier": { "info": { "id": "pay_0123456789abcdef" } } });
        let terms = Terms { network, pay_to: original.to };
        tollbox_fuzz::fuzz(&[sample().to_string(), v1.to_string()], 400, |json| {
            _ = Payment::from_header(json);
            let Ok(payment) = Payment::from_header(BASE64.encode(json).as_bytes()) else { return };
            _ = (payment.id(network), payment.check(&terms, Usdc::from_cents(1), clock::now()));
            let is_changed = payment.transfer.digest(network) != original.digest(network);
            assert!(!is_changed || !payment.transfer.is_signed_by_payer(network));
        });
    }
}
