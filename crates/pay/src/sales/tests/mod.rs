//! Whole sales, in the cases that depend on the order of steps or on time passing. `localnet` has those that need a chain.

mod fixture;

use std::sync::Arc;
use std::time::Duration;

use fixture::{Answer, Fixture, KEEP_RESULTS, PRICE, Request, Wallet, failure, until};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::clock::{self, SECOND};
use crate::ledger::State::{Failed, Pending, Settled, Unknown};
use crate::{Key, PaymentMethod, Refusal, Usdc};

const PAST_A_LEASE: clock::Millis = 6 * SECOND;
const PAST_EXPIRY: clock::Millis = 320 * SECOND;

fn bill_unpaid() -> Answer {
    Answer::Json(402, json!({"errorType": "payment_method_required", "errorMessage": "Add a card."}))
}

#[tokio::test]
async fn work_is_touched_only_after_the_payment_is_verified() {
    let fixture = Fixture::new().await;
    for (settle_first, steps) in
        [(false, &["verify", "run", "settle"][..]), (true, &["verify", "has_room", "settle", "run"])]
    {
        let (request, wallet) = (Request { settle_first, ..Request::job() }, Wallet::new());
        for answer in [failure(200, "insufficient_funds"), Answer::Json(500, Value::Null)] {
            fixture.script("verify", answer, 1);
            assert!(fixture.pay(&request, &wallet.sign()).await.is_err());
            assert_eq!(fixture.take_events(), ["verify"]);
        }
        let expired = wallet.sign();
        fixture.skip(PAST_EXPIRY).await;
        assert!(matches!(fixture.pay(&request, &expired).await, Err(Refusal::Declined(_))));
        fixture.pay(&request, &wallet.sign()).await.unwrap();
        assert_eq!(fixture.take_events(), steps);
    }
}

#[tokio::test]
async fn work_is_touched_only_after_a_keys_price_is_reserved() {
    let (fixture, (key, _)) = (Fixture::new().await, Key::generate(None, Some(PRICE), None));
    fixture.ledger.add_key(&key).await.unwrap();
    let (on_key, finish) = (|| PaymentMethod::Key { key: key.clone(), price: PRICE }, Arc::new(Notify::new()));
    let running = tokio::spawn(fixture.sell(&Request { finish: Some(finish.clone()), ..Request::job() }, on_key()));
    until(async || fixture.count("run") == 1).await;
    assert_eq!(fixture.balance(&key.id).await, Some(Usdc::ZERO));
    for settle_first in [false, true] {
        let refused = fixture.sell(&Request { settle_first, ..Request::job() }, on_key()).await;
        assert!(matches!(refused, Err(Refusal::InsufficientCredit { .. })));
    }
    finish.notify_one();
    running.await.unwrap().unwrap();
    assert_eq!(fixture.take_events(), ["run"]);
}

/// Makes a call on a key that holds its price, and fills the disk until the call is answered.
async fn call_on_a_full_disk(request: Request) -> (Fixture, String, Refusal) {
    let (fixture, (key, _)) = (Fixture::new().await, Key::generate(None, Some(PRICE), None));
    fixture.ledger.add_key(&key).await.unwrap();
    let (free_disk, id) = (fixture.fill_disk(), key.id.clone());
    let call = fixture.sell(&request, PaymentMethod::Key { key, price: PRICE });
    let refusal = tokio::time::timeout(Duration::from_secs(60), call).await.expect("the call hangs").err().unwrap();
    assert!(refusal.to_string().contains("the disk is full"), "{refusal}");
    free_disk();
    fixture.service.drain().await;
    fixture.skip(PAST_A_LEASE).await;
    (fixture, id, refusal)
}

#[tokio::test]
async fn a_keys_call_that_meets_a_full_disk_fails_and_is_not_charged() {
    let (fixture, key, refusal) = call_on_a_full_disk(Request::job()).await;
    assert!(matches!(refusal, Refusal::Unavailable(_)), "{refusal}");
    assert_eq!(fixture.balance(&key).await, Some(PRICE));
}

#[tokio::test]
async fn a_keys_stream_that_meets_a_full_disk_ends_and_is_charged_later() {
    let (fixture, key, refusal) = call_on_a_full_disk(Request { settle_first: true, ..Request::job() }).await;
    assert!(matches!(refusal, Refusal::Pending(_)), "{refusal}");
    assert_eq!(fixture.balance(&key).await, Some(Usdc::ZERO));
}

#[tokio::test]
async fn a_payment_that_expires_in_doubt_releases_a_result_but_buys_no_credit_and_no_work() {
    let stream = Request { settle_first: true, ..Request::job() };
    for (request, is_released) in [(Request::job(), true), (Request::credit("key"), false), (stream, false)] {
        let (fixture, wallet) = (Fixture::new().await, Wallet::new());
        let payment = wallet.sign();
        fixture.script("settle", Answer::Json(502, Value::Null), 1);
        fixture.script("settle", failure(400, "insufficient_funds"), 100);
        assert!(matches!(fixture.pay(&request, &payment).await, Err(Refusal::Pending(_))));
        for _ in 0..16 {
            assert_eq!(fixture.states().await, [Pending]);
            fixture.skip(PAST_EXPIRY / 16).await;
        }
        fixture.skip(PAST_EXPIRY).await;
        assert_eq!(fixture.states().await, [Unknown]);
        match fixture.pay(&request, &payment).await {
            Ok(_) => assert!(is_released),
            Err(refusal) => assert!(!is_released && matches!(refusal, Refusal::Pending(_)), "{refusal}"),
        }
        assert_eq!((fixture.balance("key").await, fixture.count("run")), (None, usize::from(is_released)));

        // The unknown payment counts as lost, so the wallet now settles first.
        fixture.clear_script();
        fixture.take_events();
        fixture.pay(&Request::job(), &wallet.sign()).await.unwrap();
        assert_eq!(fixture.take_events(), ["verify", "has_room", "settle", "run"]);
    }
}

#[tokio::test]
async fn a_result_whose_payment_was_never_sent_is_not_released_at_expiry() {
    let (fixture, request, payment) = (Fixture::new().await, Request::job(), Wallet::new().sign());
    fixture.script("settle", bill_unpaid(), 100);
    assert!(matches!(fixture.pay(&request, &payment).await, Err(Refusal::Pending(_))));
    fixture.skip(PAST_EXPIRY).await;
    assert_eq!(fixture.states().await, [Failed]);
    assert!(matches!(fixture.pay(&request, &payment).await, Err(Refusal::NotSettled(_))));
    assert!(fixture.service.ready().await.unwrap_err().to_string().contains("payment_method_required: Add a card."));
}

#[tokio::test]
async fn if_a_probe_passes_where_settlements_do_not_nothing_runs_unpaid() {
    let (fixture, request, payment) = (Fixture::new().await, Request::credit("key"), Wallet::new().sign());
    fixture.script("settle", bill_unpaid(), 1);
    assert!(matches!(fixture.pay(&request, &payment).await, Err(Refusal::Unavailable(_))));
    fixture.script("settle", failure(400, "invalid_payload"), 1);
    fixture.skip(2 * SECOND).await;
    fixture.service.ready().await.unwrap();

    fixture.script("settle", bill_unpaid(), 1);
    assert!(matches!(fixture.pay(&Request::job(), &Wallet::new().sign()).await, Err(Refusal::Unavailable(_))));
    assert_eq!((fixture.count("run"), fixture.states().await), (0, vec![]));
    fixture.skip(2 * SECOND).await;
    fixture.pay(&request, &payment).await.unwrap();
    assert_eq!(fixture.balance("key").await, Some(PRICE));
}

#[tokio::test]
async fn a_job_that_outlasts_a_lease_is_not_run_again_by_another_server() {
    let (mut fixture, finish, payment) = (Fixture::new().await, Arc::new(Notify::new()), Wallet::new().sign());
    let request = Request { finish: Some(finish.clone()), ..Request::job() };
    let (first_server, first) = (fixture.service.clone(), tokio::spawn(fixture.pay(&request, &payment)));
    until(async || fixture.count("run") == 1).await;
    fixture.restart().await;
    let copy = tokio::spawn(fixture.pay(&request, &payment));
    for _ in 0..20 {
        first_server.context.leases.renew().await.unwrap();
        fixture.skip(SECOND).await;
    }
    finish.notify_one();
    assert_eq!(first.await.unwrap().unwrap().body, copy.await.unwrap().unwrap().body);
    assert_eq!(fixture.take_events(), ["verify", "run", "settle"]);
}

#[tokio::test]
async fn a_server_that_dies_at_any_step_charges_once_and_delivers() {
    // Whether the call settles first, the step that never ends, and the runs and settlements in all.
    for (settle_first, step, runs, settlements) in [
        (false, "verify", 1, 1),
        (false, "run", 2, 1),
        (false, "settle", 1, 2),
        (true, "settle", 1, 2),
        (true, "run", 2, 1),
    ] {
        // A careful buyer sends the same payment again, and a stock client signs a new one.
        for signs_again in [false, true] {
            let (mut fixture, wallet) = (Fixture::new().await, Wallet::new());
            let (request, payment) = (Request { settle_first, ..Request::job() }, wallet.sign());
            fixture.script(step, Answer::Never, 1);
            let finish = (step == "run").then(Arc::default);
            tokio::spawn(fixture.pay(&Request { finish, ..request.clone() }, &payment));
            until(async || fixture.count(step) == 1).await;
            fixture.restart().await;
            fixture.skip(PAST_A_LEASE).await;

            fixture.pay(&request, &if signs_again { wallet.sign() } else { payment }).await.unwrap();
            let settled = fixture.states().await.into_iter().filter(|state| *state == Settled).count();
            let found = (fixture.count("run"), fixture.count("settle"), settled);
            assert_eq!(found, (runs, settlements, 1), "{step}, {settle_first}, {signs_again}");
        }
    }
}

#[tokio::test]
async fn a_result_can_be_fetched_again_until_it_expires() {
    let (fixture, request, payment) = (Fixture::new().await, Request::job(), Wallet::new().sign());
    let first = fixture.pay(&request, &payment).await.unwrap();
    fixture.skip(clock::millis(KEEP_RESULTS) - 100 * SECOND).await;
    assert_eq!(fixture.pay(&request, &payment).await.unwrap().body, first.body);
    fixture.skip(101 * SECOND).await;
    let refusal = fixture.pay(&request, &payment).await.err().unwrap();
    assert!(matches!(refusal, Refusal::Reused(why) if why.contains("no longer kept")));
    assert_eq!((fixture.count("run"), fixture.states().await), (1, vec![Settled]));
}
