//! From a facilitator's answer to the payment's state.
//!
//! The reasons are those that can follow an EIP-3009 payment in Coinbase's OpenAPI file (`x402SettleErrorReason`),
//! PayAI's documentation, the x402 specification, and the reference SDKs for TypeScript 2.29 and Python 2.25.

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::*;
use crate::ledger::State::{Contested, Failed, Pending, Reserved, Settled, Unknown};
use crate::ledger::X402;
use crate::x402::Transfer;
use crate::x402::answer::read_settlement;
use crate::{Address, Network, Usdc};

const HASH: &str = "0x59909c1882109a9e8f59893633dfc3985a4290b44a3a38363890ec305de8c0a1";
/// The payment in these tests expires at time 0.
const VALID: Millis = -100 * SECOND;
const EXPIRED: Millis = 11 * SECOND;

const REJECTIONS: &str = "
    insufficient_funds invalid_scheme invalid_network invalid_x402_version invalid_payment_requirements invalid_payload
    unsupported_scheme unsupported_payload_type amount_too_low invalid_amount kyt_risk_detected self_send_not_allowed
    preflight_validation_failed invalid_bazaar_extension smart_wallet_deployment_failed asset_not_deployed_contract
    eip6492_factory_not_allowed missing_eip712_domain network_mismatch
    invalid_exact_evm_payload invalid_exact_evm_payload_authorization_value
    invalid_exact_evm_payload_authorization_value_too_low invalid_exact_evm_payload_authorization_value_mismatch
    invalid_exact_evm_payload_authorization_valid_after invalid_exact_evm_payload_authorization_valid_before
    invalid_exact_evm_payload_authorization_typed_data_message invalid_exact_evm_payload_authorization_from_address_kyt
    invalid_exact_evm_payload_authorization_to_address_kyt invalid_exact_evm_payload_signature
    invalid_exact_evm_payload_signature_address invalid_exact_evm_payload_missing_signature
    invalid_exact_evm_payload_recipient_mismatch invalid_exact_evm_payload_undeployed_smart_wallet
    invalid_exact_evm_scheme invalid_exact_evm_unsupported_scheme invalid_exact_evm_network_mismatch
    invalid_exact_evm_missing_eip712_domain invalid_exact_evm_recipient_mismatch invalid_exact_evm_authorization_value
    invalid_exact_evm_required_amount invalid_exact_evm_insufficient_balance invalid_exact_evm_insufficient_funds
    invalid_exact_evm_signature invalid_exact_evm_signature_format invalid_exact_evm_non_canonical_signature
    invalid_exact_evm_failed_to_parse_signature invalid_exact_evm_token_name_mismatch
    invalid_exact_evm_token_version_mismatch invalid_exact_evm_eip3009_not_supported invalid_exact_evm_extra_field
    invalid_exact_evm_transaction_simulation_failed";
const FAULTS_BEFORE_SENDING: &str = "
    invalid_exact_evm_failed_to_get_network_config invalid_exact_evm_failed_to_get_asset_info
    invalid_exact_evm_failed_to_check_nonce invalid_exact_evm_failed_to_get_balance
    invalid_exact_evm_failed_to_verify_signature invalid_exact_evm_failed_to_check_deployment
    invalid_exact_evm_verification_failed unexpected_verify_error request_blocked_by_location";
const DOUBTS: &str = "
    settlement_pending duplicate_settlement transaction_failed unexpected_settle_error unknown_error
    settle_exact_node_failure settle_exact_failed_onchain settle_exact_evm_transaction_confirmation_timed_out
    invalid_exact_evm_failed_to_get_receipt invalid_exact_evm_failed_to_execute_transfer
    invalid_exact_evm_transaction_failed invalid_exact_evm_transaction_state invalid_transaction_state
    invalid_exact_evm_transfer_event_mismatch invalid_exact_evm_reason_that_nobody_lists_yet";
const USED_NONCE: &str = "invalid_exact_evm_nonce_already_used";

/// A payment as it is before its first attempt.
fn payment(has_result: bool) -> Entry {
    let transfer = Transfer::void(Address::repeat_byte(1), Usdc::from_cents(10));
    Entry {
        x402: Some(X402 { network: Network::Base, url: String::new(), transfer }),
        state: Pending,
        response: has_result.then(|| "hash".into()),
        created_at: VALID,
        ..Entry::new("id".into(), "wallet".into(), Usdc::from_cents(10), "/verify".into(), "request".into())
    }
}

fn answer(status: u16, body: Value) -> SettleOutcome {
    read_settlement(StatusCode::from_u16(status).unwrap(), &body.into())
}

fn failure(status: u16, reason: &str, transaction: &str) -> SettleOutcome {
    answer(status, json!({"success": false, "errorReason": reason, "transaction": transaction}))
}

fn after(mut entry: Entry, attempts: &[(&SettleOutcome, Millis)]) -> Entry {
    for (outcome, now) in attempts {
        advance(&mut entry, Some((*outcome).clone()), None, *now);
    }
    entry
}

/// With no node, the state that an outcome leads to:
/// 1. as the first attempt, before the job has run;
/// 2. as the first attempt, after the job has run;
/// 3. when the payment has expired, and every attempt has had this outcome;
/// 4. after a first attempt that got a 502;
/// 5. the same, when the payment has expired.
fn states(said: &SettleOutcome) -> [State; 5] {
    let lost = &answer(502, Value::Null);
    [
        after(payment(false), &[(said, VALID)]),
        after(payment(true), &[(said, VALID)]),
        after(payment(true), &[(said, VALID), (said, EXPIRED)]),
        after(payment(true), &[(lost, VALID), (said, VALID)]),
        after(payment(true), &[(lost, VALID), (said, EXPIRED)]),
    ]
    .map(|entry| entry.state)
}

const REJECTED: [State; 5] = [Failed, Failed, Failed, Pending, Unknown];
const NOT_SENT: [State; 5] = [Reserved, Pending, Failed, Pending, Unknown];
const IN_DOUBT: [State; 5] = [Pending, Pending, Unknown, Pending, Unknown];
const NONCE_USED: [State; 5] = [Contested, Contested, Contested, Unknown, Unknown];

#[test]
fn each_listed_reason_leads_to_its_states() {
    for (reasons, expected) in
        [(REJECTIONS, REJECTED), (FAULTS_BEFORE_SENDING, NOT_SENT), (DOUBTS, IN_DOUBT), (USED_NONCE, NONCE_USED)]
    {
        for reason in reasons.split_whitespace() {
            for status in [200, 400, 409, 500] {
                assert_eq!(states(&failure(status, reason, "")), expected, "{status} {reason}");
            }
            for status in [200, 400, 402, 429, 500] {
                assert_eq!(states(&failure(status, reason, HASH)), IN_DOUBT, "{status} {reason} with a hash");
            }
        }
    }
}

#[test]
fn each_kind_of_http_answer_leads_to_its_states() {
    let error = |kind| json!({"errorType": kind, "errorMessage": "Words."});
    for (status, body, expected, stops_sales) in [
        (200, json!({"success": true, "transaction": HASH}), [Settled; 5], false),
        (401, Value::Null, NOT_SENT, true),
        (401, error("unauthorized"), NOT_SENT, true),
        (402, error("payment_method_required"), NOT_SENT, true),
        (402, json!({"success": false, "errorReason": "allowance_spent"}), NOT_SENT, true),
        (403, json!({"success": false, "errorReason": "free_tier_exhausted", "transaction": ""}), NOT_SENT, true),
        (200, json!({"success": false, "errorReason": "free_tier_exhausted: buy credits"}), NOT_SENT, true),
        (403, error("forbidden"), NOT_SENT, true),
        (429, Value::Null, NOT_SENT, true),
        (429, error("rate_limit_exceeded"), NOT_SENT, true),
        (401, json!({"success": false, "errorReason": "unexpected_settle_error"}), NOT_SENT, true),
        (403, error("unknown_error"), NOT_SENT, true),
        (429, error("too_many_pending_requests"), NOT_SENT, true),
        (402, json!({"success": false, "errorReason": "settlement_pending"}), IN_DOUBT, false),
        (402, json!({"success": false, "errorReason": "insufficient_funds"}), REJECTED, false),
        (403, json!({"success": false, "errorReason": "kyt_risk_detected"}), REJECTED, false),
        (400, error("invalid_request"), NOT_SENT, false),
        (404, Value::Null, NOT_SENT, false),
        (200, Value::Null, IN_DOUBT, false),
        (200, json!({"success": false}), IN_DOUBT, false),
        (408, Value::Null, IN_DOUBT, false),
        (409, Value::Null, IN_DOUBT, false),
        (500, json!({"success": true}), IN_DOUBT, false),
        (500, error("internal_server_error"), IN_DOUBT, false),
        (502, error("bad_gateway"), IN_DOUBT, false),
        (503, error("service_unavailable"), IN_DOUBT, false),
    ] {
        let outcome = answer(status, body);
        assert_eq!(
            (states(&outcome), matches!(outcome, SettleOutcome::AccountRefused(_))),
            (expected, stops_sales),
            "{outcome:?}"
        );
    }
}

#[test]
fn the_chain_overrules_every_failure() {
    let (paid, void) = (TransferStatus::Paid { transaction: HASH.into() }, TransferStatus::Void("cancelled"));
    let said = |reason| Some(failure(200, reason, ""));
    for (state, outcome, status, expected, is_watched) in [
        (Pending, said("insufficient_funds"), Some(&paid), Settled, false),
        (Pending, said("settlement_pending"), Some(&void), Failed, false),
        (Pending, said("settlement_pending"), Some(&TransferStatus::Open), Pending, true),
        (Pending, said(USED_NONCE), Some(&TransferStatus::Open), Pending, true),
        (Pending, said("insufficient_funds"), Some(&TransferStatus::Open), Failed, true),
        (Failed, None, Some(&paid), Settled, false),
        (Failed, None, Some(&TransferStatus::Open), Failed, true),
        (Unknown, None, Some(&paid), Settled, false),
        (Unknown, None, Some(&void), Failed, false),
        (Unknown, None, None, Unknown, true),
        (Contested, None, Some(&paid), Settled, false),
        (Contested, None, Some(&void), Failed, false),
    ] {
        let mut entry = Entry { state, ..payment(true) };
        advance(&mut entry, outcome.clone(), status.cloned(), EXPIRED);
        assert_eq!((entry.state, entry.check_at.is_some()), (expected, is_watched), "{state:?} {outcome:?} {status:?}");
        assert_eq!(entry.transaction.as_deref(), (expected == Settled).then_some(HASH));
    }
}

#[test]
fn a_payment_whose_nonce_was_reported_used_stays_in_the_ledger() {
    let mut entry = payment(false);
    advance(&mut entry, Some(failure(200, USED_NONCE, "")), Some(TransferStatus::Open), VALID);
    advance(&mut entry, Some(answer(429, Value::Null)), Some(TransferStatus::Open), VALID);
    assert_eq!(entry.state, Pending);
}

#[test]
fn a_hash_is_kept_through_later_answers_that_have_none() {
    let attempts = [failure(500, "settlement_pending", HASH), failure(409, "duplicate_settlement", "")];
    let entry = after(payment(true), &[(&attempts[0], VALID), (&attempts[1], VALID)]);
    assert_eq!(entry.transaction.as_deref(), Some(HASH));
}

#[test]
fn an_unknown_payment_releases_a_result_that_exists_and_pays_for_no_work() {
    for has_result in [false, true] {
        let entry = after(payment(has_result), &[(&answer(502, Value::Null), EXPIRED)]);
        assert_eq!((entry.state, entry.is_complete(), entry.is_paid_for()), (Unknown, has_result, has_result));
    }
}
