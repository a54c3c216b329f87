//! What a facilitator's answer means.
//!
//! Reason codes are open strings, and their names mislead: `invalid_exact_evm_failed_to_get_receipt` comes after the
//! broadcast. So a settlement counts as rejected only for a code that is listed here, and any other is in doubt.

use alloy_primitives::B256;
use reqwest::StatusCode;

use crate::evm::from_hex;
use crate::json::Object;

const MAX_REASON_CHARS: usize = 300;

/// Facilitators put different ones of these before the same name. The lists below hold the names without them.
const PREFIXES: &[&str] = &["invalid_exact_evm_payload_", "invalid_exact_evm_", "invalid_"];

/// Faults of the payment or its terms, which are found before any transfer is sent.
const PAYMENT_FAULTS: &[&str] = &[
    "amount",
    "amount_too_low",
    "asset_not_deployed_contract",
    "authorization_from_address_kyt",
    "authorization_to_address_kyt",
    "authorization_typed_data_message",
    "authorization_valid_after",
    "authorization_valid_before",
    "authorization_value",
    "authorization_value_mismatch",
    "authorization_value_too_low",
    "bazaar_extension",
    "eip3009_not_supported",
    "eip6492_factory_not_allowed",
    "extra_field",
    "failed_to_parse_signature",
    "insufficient_balance",
    "insufficient_funds",
    "kyt_risk_detected",
    "missing_eip712_domain",
    "missing_signature",
    "network",
    "network_mismatch",
    "non_canonical_signature",
    "payload",
    "payment_requirements",
    "preflight_validation_failed",
    "recipient_mismatch",
    "required_amount",
    "scheme",
    "self_send_not_allowed",
    "signature",
    "signature_address",
    "signature_format",
    "smart_wallet_deployment_failed",
    "token_name_mismatch",
    "token_version_mismatch",
    "transaction_simulation_failed",
    "undeployed_smart_wallet",
    "unsupported_payload_type",
    "unsupported_scheme",
    "x402_version",
];

/// The facilitator's own faults in the checks that it makes before it sends a transfer.
const CHECK_FAULTS: &[&str] = &[
    "failed_to_check_deployment",
    "failed_to_check_nonce",
    "failed_to_get_asset_info",
    "failed_to_get_balance",
    "failed_to_get_network_config",
    "failed_to_verify_signature",
    "unexpected_verify_error",
    "verification_failed",
];

/// The facilitator does not serve this operator, whatever the payment.
const ACCOUNT_FAULTS: &[&str] = &[
    "forbidden",
    "free_tier_exhausted",
    "payment_method_required",
    "rate_limit_exceeded",
    "request_blocked_by_location",
    "unauthorized",
];

/// A code that holds one of these says that the facilitator has not finished, or has failed at an unknown step.
const UNFINISHED: &[&str] =
    &["duplicate", "pending", "timed_out", "timed out", "timeout", "node_failure", "unexpected", "unknown_error"];

const NONCE_USED: &[&str] = &["already_used", "already used", "is used"];

/// What one call to `/settle` came to. Each `String` is the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SettleOutcome {
    Settled {
        transaction: Option<String>,
    },
    /// The payment is at fault, and this attempt sent no transfer.
    Rejected(String),
    /// The nonce had been used, by a transfer to us or by something else. This attempt sent no transfer.
    NonceUsed(String),
    /// The facilitator refuses the operator's key, allowance or rate. This attempt sent no transfer.
    AccountRefused(String),
    /// The facilitator was not reached, or failed before it sent a transfer.
    NotSent(String),
    /// This attempt may have sent a transfer.
    InDoubt {
        reason: String,
        transaction: Option<String>,
    },
}

/// Why `/verify` did not pass a payment.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum VerifyError {
    Rejected(String),
    AccountRefused(String),
    Failed(String),
}

#[derive(PartialEq)]
enum Cause {
    Payment,
    NonceUsed,
    Check,
    Account,
    Unfinished,
    Unlisted,
}

pub(crate) fn read_settlement(status: StatusCode, body: &Object) -> SettleOutcome {
    let transaction = body.text("transaction").and_then(|text| from_hex::<B256>(&text)).map(|hash| hash.to_string());
    if status.is_success() && body.get("success") == Some(true) {
        return SettleOutcome::Settled { transaction };
    }
    let described = describe(status, body);
    if transaction.is_some() {
        return SettleOutcome::InDoubt { reason: described, transaction };
    }
    // A 4xx with no settlement in its body comes from the routing or validation in front of the facilitator.
    let is_bad_request = matches!(status.as_u16(), 400 | 404 | 405 | 413 | 415 | 422) && body.raw("success").is_none();
    match cause(status, body) {
        Cause::Payment => SettleOutcome::Rejected(reason(body)),
        Cause::NonceUsed => SettleOutcome::NonceUsed(reason(body)),
        Cause::Account => SettleOutcome::AccountRefused(described),
        Cause::Check => SettleOutcome::NotSent(described),
        Cause::Unlisted if is_bad_request && body.raw("errorReason").is_none() => SettleOutcome::NotSent(described),
        Cause::Unlisted | Cause::Unfinished => SettleOutcome::InDoubt { reason: described, transaction: None },
    }
}

/// No money moves in a verification, so an unlisted reason can safely count against the payment.
pub(crate) fn read_verification(status: StatusCode, body: &Object) -> Result<(), VerifyError> {
    if status.is_success() && body.get("isValid") == Some(true) {
        return Ok(());
    }
    let is_verdict =
        body.get("isValid") == Some(false) && !status.is_server_error() && status != StatusCode::REQUEST_TIMEOUT;
    Err(match cause(status, body) {
        Cause::Payment | Cause::NonceUsed => VerifyError::Rejected(reason(body)),
        Cause::Unlisted if is_verdict => VerifyError::Rejected(reason(body)),
        Cause::Account => VerifyError::AccountRefused(describe(status, body)),
        Cause::Check | Cause::Unfinished | Cause::Unlisted => VerifyError::Failed(describe(status, body)),
    })
}

pub(crate) fn refuses_account(status: StatusCode, body: &Object) -> bool {
    cause(status, body) == Cause::Account
}

pub(crate) fn describe(status: StatusCode, body: &Object) -> String {
    format!("the facilitator answered {status}: {}", reason(body))
}

/// A payment's own faults come before the status, because a 402 or 403 about one payment must not stop all sales.
fn cause(status: StatusCode, body: &Object) -> Cause {
    let code = code(body).unwrap_or_default().to_lowercase();
    let name = PREFIXES.iter().find_map(|prefix| code.strip_prefix(prefix)).unwrap_or(&code);
    // PayAI may put a message after the code.
    let name = name.split_once(':').map_or(name, |(name, _)| name);
    let mentions = |words: &[&str]| words.iter().any(|word| code.contains(word));
    let refuses_caller = matches!(status.as_u16(), 401 | 403 | 429);
    // Some facilitators answer 402 for any failed settlement, so that status yields to more of the codes.
    let asks_operator_to_pay = status == StatusCode::PAYMENT_REQUIRED && !code.starts_with("invalid_exact_");
    if PAYMENT_FAULTS.contains(&name) {
        Cause::Payment
    } else if mentions(NONCE_USED) {
        Cause::NonceUsed
    } else if refuses_caller {
        Cause::Account
    } else if CHECK_FAULTS.contains(&name) {
        Cause::Check
    } else if mentions(UNFINISHED) {
        Cause::Unfinished
    } else if ACCOUNT_FAULTS.contains(&name) || asks_operator_to_pay {
        Cause::Account
    } else {
        Cause::Unlisted
    }
}

fn code(body: &Object) -> Option<String> {
    first_text(body, &["errorReason", "invalidReason", "errorType"])
}

/// `code: message`, or whichever of them there is.
fn reason(body: &Object) -> String {
    let reason = match (code(body), first_text(body, &["errorMessage", "invalidMessage", "error", "message"])) {
        (Some(code), Some(message)) if code != message => format!("{code}: {message}"),
        (code, message) => code.or(message).unwrap_or("no reason given".into()),
    };
    // Later lines hold stack traces, and the URL of the facilitator's node, which may hold a key.
    let first_line = reason.lines().next().unwrap_or_default();
    first_line.chars().filter(|letter| !letter.is_control()).take(MAX_REASON_CHARS).collect()
}

fn first_text(body: &Object, fields: &[&str]) -> Option<String> {
    fields
        .iter()
        .filter_map(|field| body.get::<String>(field))
        .map(|text| text.trim().to_owned())
        .find(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(code: u16) -> StatusCode {
        StatusCode::from_u16(code).unwrap()
    }

    #[test]
    fn a_reason_holds_the_code_and_the_first_line_of_the_message() {
        for (body, expected) in [
            (json!({"errorType": "unauthorized", "errorMessage": "Bad token."}), "unauthorized: Bad token."),
            (json!({"invalidReason": "invalid_payload", "invalidMessage": "No nonce"}), "invalid_payload: No nonce"),
            (json!({"errorReason": "x", "errorMessage": "It\0 failed.\n\nURL: http://node/key"}), "x: It failed."),
            (json!({"errorReason": "", "error": "Out of gas"}), "Out of gas"),
            (Value::Null, "no reason given"),
        ] {
            assert_eq!(reason(&body.into()), expected);
        }
    }

    #[test]
    fn a_verification_blames_the_payment_only_for_the_payments_faults() {
        let invalid = |reason| json!({"isValid": false, "invalidReason": reason});
        for (code, body, expected) in [
            (200, json!({"isValid": true}), "valid"),
            (200, invalid("insufficient_funds"), "rejected"),
            (402, invalid("invalid_exact_evm_payload_signature"), "rejected"),
            (403, invalid("kyt_risk_detected"), "rejected"),
            (400, invalid("invalid_exact_evm_nonce_already_used"), "rejected"),
            (400, invalid("a_new_reason"), "rejected"),
            (402, invalid("invalid_exact_evm_new_reason"), "rejected"),
            (500, invalid("a_new_reason"), "failed"),
            (400, invalid("invalid_exact_evm_failed_to_get_balance"), "failed"),
            (200, invalid("unexpected_verify_error"), "failed"),
            (400, invalid("unknown_error"), "failed"),
            (400, invalid("node_failure"), "failed"),
            (500, json!({"isValid": true}), "failed"),
            (401, Value::Null, "account"),
            (402, json!({"errorType": "payment_method_required"}), "account"),
            (429, invalid("a_new_reason"), "account"),
            (429, invalid("unexpected_verify_error"), "account"),
        ] {
            let found = match read_verification(status(code), &body.clone().into()) {
                Ok(()) => "valid",
                Err(VerifyError::Rejected(_)) => "rejected",
                Err(VerifyError::Failed(_)) => "failed",
                Err(VerifyError::AccountRefused(_)) => "account",
            };
            assert_eq!(found, expected, "{code} {body}");
        }
    }
}
