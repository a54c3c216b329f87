//! What every store must do. Each case runs against SQLite and against PostgreSQL, through two handles as two servers.

#[path = "../../../database/tests/scratch/mod.rs"]
mod scratch;

use std::sync::Arc;

use alloy_primitives::hex::encode_prefixed as to_hex;
use bytes::Bytes;
use serde_json::json;
use tokio::task::JoinSet;

use super::*;
use crate::clock::{HOUR, now};
use crate::crypto::random_id;
use crate::x402::Transfer;
use crate::{Days, Key, Network, Restrictions, Usdc};

type Servers = [Arc<dyn Ledger>; 2];

const PRICE: Usdc = Usdc::from_cents(10);
const ME: &str = "me";

macro_rules! on_both_stores {
    ($($case:ident),*) => {
        mod sqlite {
            use super::*;
            $(#[tokio::test]
            async fn $case() {
                let directory = tempfile::tempdir().unwrap();
                super::$case([(); 2].map(|()| Arc::new(Sqlite::open(&directory.path().join("ledger")).unwrap()) as _)).await;
            })*
        }
        mod postgres {
            use super::*;
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                let server = scratch::Server::start();
                let open = async || Postgres::open(server.connect().await).await.unwrap();
                let (first, second) = tokio::join!(open(), open());
                super::$case([Arc::new(first), Arc::new(second)]).await;
            })*
        }
    };
}

on_both_stores!(
    a_payment_is_leased_to_one_server,
    duplicates_that_race_make_one_entry,
    a_key_never_overdraws,
    a_refund_is_made_once,
    a_key_is_edited_and_rotated,
    usage_is_summed_by_key_and_day,
    credit_follows_its_payment,
    results_expire_and_payments_stay
);

fn key_call(payer: &str) -> Entry {
    Entry { lease_until: now() + HOUR, ..Entry::new(random_id(), payer.into(), PRICE, "/verify".into(), random_id()) }
}

fn payment() -> Entry {
    let (address, nonce) = (to_hex([1; 20]), to_hex([2; 32]));
    let authorization =
        json!({"from": address, "to": address, "value": 1, "validAfter": 0, "validBefore": 9, "nonce": nonce});
    let transfer =
        Transfer::read(&json!({"payload": {"signature": "0x00", "authorization": authorization}}).into()).unwrap();
    Entry {
        x402: Some(X402 { network: Network::Base, url: "http://seller/é'".into(), transfer }),
        ..key_call("wallet")
    }
}

fn settled(entry: &Entry) -> Entry {
    let (response, transaction) = (Some("hash".into()), Some("0x01".into()));
    Entry { state: State::Settled, response, transaction, keep_until: Some(now() + HOUR), ..entry.clone() }
}

async fn reserve(ledger: &dyn Ledger, entry: Entry) -> Entry {
    assert!(matches!(ledger.reserve(&entry, ME).await.unwrap(), Reservation::Made));
    entry
}

async fn balance(ledger: &dyn Ledger, id: &str) -> Option<Usdc> {
    ledger.key(id).await.unwrap()?.balance
}

/// The entries that were made, of forty sent to both servers at once.
async fn race(servers: &Servers, make: impl Fn() -> Entry) -> Vec<Entry> {
    let attempt = async |ledger: Arc<dyn Ledger>, entry: Entry| {
        matches!(ledger.reserve(&entry, ME).await.unwrap(), Reservation::Made).then_some(entry)
    };
    let attempts: JoinSet<_> = servers.iter().cycle().take(40).map(|ledger| attempt(ledger.clone(), make())).collect();
    attempts.join_all().await.into_iter().flatten().collect()
}

async fn a_payment_is_leased_to_one_server([one, other]: Servers) {
    assert_eq!(one.receipt_seed().await.unwrap(), other.receipt_seed().await.unwrap());
    assert_eq!(one.network().await.unwrap(), None);
    one.probe().await.unwrap();
    let entry = reserve(&*one, payment()).await;
    let (id, seen) = (&entry.id, async || format!("{:?}", other.entry(&entry.id).await.unwrap().unwrap()));
    assert_eq!((seen().await, other.network().await.unwrap()), (format!("{entry:?}"), Some(Network::Base)));
    assert!(other.lease(id, "you", now() + HOUR).await.unwrap().is_none());
    assert!(!other.save(&settled(&entry), "you", None).await.unwrap());
    other.release(id, "you").await.unwrap();
    other.renew(vec![id.clone()], "you", 1).await.unwrap();
    assert_eq!(other.due(&[State::Pending], 9).await.unwrap(), [""; 0]);

    let pending = Entry { state: State::Pending, check_at: Some(1), reason: Some("slow".into()), ..entry.clone() };
    assert!(one.save(&pending, ME, Some(Bytes::from_static(b"\0\xff"))).await.unwrap());
    one.release(id, ME).await.unwrap();
    assert_eq!(seen().await, format!("{pending:?}"));
    assert_eq!(
        other.risk_counts("wallet", 0, 0).await.map(|it| (it.has_paid, it.open, it.at_risk)).unwrap(),
        (false, 1, 1)
    );

    one.renew(vec![id.clone()], ME, 1).await.unwrap();
    assert_eq!(other.due(&[State::Pending], 9).await.unwrap(), [id.as_str()]);
    assert!(other.lease(id, "you", now() + HOUR).await.unwrap().is_some());
    assert!(!one.save(&settled(&entry), ME, None).await.unwrap());
    assert!(other.save(&settled(&entry), "you", None).await.unwrap());
    assert_eq!(one.result(id).await.unwrap().unwrap(), b"\0\xff"[..]);
    assert!(one.risk_counts("wallet", 0, 0).await.unwrap().has_paid);
}

async fn duplicates_that_race_make_one_entry(servers: Servers) {
    let (ledger, first) = (&*servers[0], payment());
    let same_order = || Entry { request: first.request.clone(), ..payment() };
    assert_eq!(race(&servers, || Entry { id: first.id.clone(), ..payment() }).await.len(), 1);
    assert_eq!(race(&servers, || Entry { idempotency_key: Some("k".into()), ..payment() }).await.len(), 1);
    let [made] = &race(&servers, same_order).await[..] else { panic!("not one") };

    ledger.save(&settled(made), ME, None).await.unwrap();
    let named = || Entry { idempotency_key: Some("second".into()), ..same_order() };
    ledger
        .waive(&Entry { state: State::Waived, served_by: Some(made.id.clone()), delivered: true, ..named() })
        .await
        .unwrap();
    ledger.deliver(&made.id).await.unwrap();
    assert!(
        matches!(ledger.reserve(&named(), ME).await.unwrap(), Reservation::Duplicate(original) if original.id == made.id)
    );
    reserve(ledger, same_order()).await;
}

async fn a_key_never_overdraws(servers: Servers) {
    let (ledger, (key, _)) = (&*servers[0], Key::generate(Some("grader".into()), Some(Usdc::from_cents(105)), Some(7)));
    ledger.add_key(&key).await.unwrap();
    assert_eq!(format!("{:?}", ledger.keys().await.unwrap()), format!("{:?}", [&key]));
    let call = || Entry { request: "the same".into(), ..key_call(&key.id) };
    let made = race(&servers, call).await;
    assert_eq!(made.len(), 10);
    assert!(
        matches!(ledger.reserve(&call(), ME).await.unwrap(), Reservation::InsufficientCredit(left) if left.units() == 50_000)
    );

    for entry in &made[..4] {
        // Twice, as after an answer that was lost.
        for _ in 0..2 {
            ledger.save(&settled(entry), ME, None).await.unwrap();
            ledger.release(&made[9].id, ME).await.unwrap();
        }
        ledger.deliver(&entry.id).await.unwrap();
    }
    assert!(ledger.entry(&made[0].id).await.unwrap().is_none());
    assert_eq!(balance(ledger, &key.id).await, Some(Usdc::from_cents(15)));
    let [total] = &ledger.totals(Grouping::Route, &Default::default()).await.unwrap()[..] else { panic!("not one") };
    assert_eq!((&*total.group, total.key_calls, total.credit_spent), ("/verify", 4, Usdc::from_cents(40)));

    ledger.abandon(&made[8].id).await.unwrap();
    assert!(
        matches!(ledger.reserve(&call(), ME).await.unwrap(), Reservation::Duplicate(original) if original.id == made[8].id)
    );
    ledger.revoke_key(&key.id).await.unwrap();
    assert!(matches!(ledger.reserve(&key_call(&key.id), ME).await.unwrap(), Reservation::Revoked));
    let (free, _) = Key::generate(None, None, None);
    ledger.add_key(&free).await.unwrap();
    assert_eq!((race(&servers, || key_call(&free.id)).await.len(), balance(ledger, &free.id).await), (40, None));
}

async fn a_refund_is_made_once([ledger, other]: Servers) {
    for held in [None, Some(PRICE)] {
        let (key, _) = Key::generate(None, held, None);
        ledger.add_key(&key).await.unwrap();
        let call = reserve(&*ledger, Entry { amount: held.unwrap_or_default(), ..key_call(&key.id) }).await;
        ledger.save(&settled(&call), ME, None).await.unwrap();
        let (Entry { id, route, created_at, .. }, amount) = (call, Usdc::from_cents(4));
        let refund = Refund { id, key: key.id.clone(), route, amount, sold_at: created_at };
        tokio::try_join!(ledger.refund(&refund), other.refund(&refund)).unwrap();
        assert_eq!(balance(&*other, &key.id).await, held.and(Some(amount)));
    }
    let [total] = &other.totals(Grouping::Route, &Default::default()).await.unwrap()[..] else { panic!("not one") };
    assert_eq!((total.key_calls, total.credit_spent), (2, Usdc::from_cents(6)));
}

async fn a_key_is_edited_and_rotated([ledger, other]: Servers) {
    let (key, first) = Key::generate(None, Some(PRICE), None);
    ledger.add_key(&key).await.unwrap();
    let restrictions = Restrictions { languages: Some(vec!["python".into()]), ..Restrictions::default() };
    let edited = Key { name: Some("new".into()), restrictions, expires_at: Some(5), balance: None, ..key.clone() };
    tokio::try_join!(ledger.update_key(&edited), other.top_up(&key.id, PRICE), ledger.top_up(&key.id, PRICE)).unwrap();
    let stored = format!("{:?}", Key { balance: Some(PRICE.times(3)), ..edited });
    let found =
        async |secret| other.key_by_secret(secret).await.unwrap().map(|(key, until)| (format!("{key:?}"), until));
    assert_eq!(found(&first).await, Some((stored.clone(), None)));

    // A later rotation can shorten an old secret's time, and never lengthen it.
    for (secret, retire_at) in [("second", 20), ("third", 30), ("fourth", 25)] {
        ledger.rotate_key(&key.id, secret, retire_at).await.unwrap();
    }
    for (secret, until) in [(&*first, Some(20)), ("second", Some(25)), ("third", Some(25)), ("fourth", None)] {
        assert_eq!(found(secret).await, Some((stored.clone(), until)), "{secret}");
    }
    assert_eq!(found(&key.id).await, None);
    ledger.set_balance(&key.id, None).await.unwrap();
    assert_eq!(balance(&*other, &key.id).await, None);
}

async fn usage_is_summed_by_key_and_day([ledger, other]: Servers) {
    let keys = [(); 2].map(|()| Key::generate(None, Some(Usdc::MAX), None).0);
    for key in &keys {
        ledger.add_key(key).await.unwrap();
        for created_at in [86_399_999, 86_400_000, 86_400_001, 2 * 86_400_000] {
            let call = reserve(&*ledger, Entry { created_at, ..key_call(&key.id) }).await;
            ledger.save(&settled(&call), ME, None).await.unwrap();
        }
    }
    let (key, amount) = (keys[0].id.clone(), Usdc::from_cents(4));
    ledger.refund(&Refund { id: "r".into(), key, route: "/verify".into(), amount, sold_at: 86_400_000 }).await.unwrap();
    let second = Days::new("1970-01-02".parse().ok(), "1970-01-02".parse().ok()).unwrap();
    let [usage] = &other.usage(Some(&keys[0].id), &second).await.unwrap()[..] else { panic!("not one") };
    assert_eq!((&*usage.day, usage.calls, usage.spent), ("1970-01-02", 2, Usdc::from_cents(16)));
    assert_eq!(other.usage(None, &Days::default()).await.unwrap().len(), 6);
    assert_eq!(other.totals(Grouping::Route, &second).await.unwrap()[0].credit_spent, Usdc::from_cents(36));
}

async fn credit_follows_its_payment([ledger, other]: Servers) {
    let entry = reserve(&*ledger, Entry { funds: Some("key".into()), ..payment() }).await;
    for state in [State::Pending, State::Contested, State::Unknown] {
        ledger.save(&Entry { state, lease_until: 0, ..entry.clone() }, ME, None).await.unwrap();
        assert_eq!(balance(&*other, "key").await, None);
    }
    assert_eq!(other.risk_counts("wallet", 0, now() + HOUR).await.map(|it| (it.lost, it.at_risk)).unwrap(), (1, 0));
    resolve(&*other, &entry.id, None).await.unwrap();
    assert_eq!(balance(&*other, "key").await, None);
    resolve(&*other, &entry.id, Some(to_hex([3; 32]))).await.unwrap();
    assert_eq!(balance(&*other, "key").await, Some(PRICE));
}

/// Rows as formats 1 and 2 had them. Two unknown payments and a settled one gave a key $0.30, and it has spent $0.24.
fn old_rows() -> String {
    let transfer = payment().x402.unwrap().transfer.stored();
    let entry = |(id, state)| {
        format!(
            "INSERT INTO entries (id, payer, network, asset, url, payment, amount, route, request, funds, created_at,
                                  state, lease_until, attended, delivered)
             VALUES ('{id}', 'wallet', 'eip155:8453', '', '', '{transfer}', 100000, '/api/credits', '{id}', 'key', 1,
                     '{state}', 0, true, false);"
        )
    };
    let entries = [("a", "unknown"), ("b", "unknown"), ("c", "settled"), ("d", "pending"), ("e", "failed")].map(entry);
    let old = crate::keys::hash_of("old secret");
    entries.concat() + &format!("INSERT INTO keys (id, balance, created_at) VALUES ('key', 60000, 1), ('{old}', 0, 1);")
}

async fn old_credit_is_kept_and_counted_once(ledger: &dyn Ledger) {
    let entries = ledger.payments(&State::ALL, None).await.unwrap();
    let credited: Vec<_> = entries.iter().map(|entry| entry.credited).collect();
    assert_eq!(credited, [PRICE, PRICE, PRICE, Usdc::ZERO, Usdc::ZERO]);
    assert!(entries.iter().all(|entry| entry.may_be_sent));
    assert_eq!(balance(ledger, "key").await, Some(Usdc::from_cents(6)));
    let (key, retired_at) = ledger.key_by_secret("old secret").await.unwrap().unwrap();
    assert_eq!((key.restrictions, key.expires_at, retired_at), (Restrictions::default(), None, None));
    // The $0.04 of payment b that was spent is not given a second time.
    for (id, is_paid, cents) in [("a", true, 6), ("b", false, 0), ("b", true, 6), ("e", true, 16)] {
        resolve(ledger, id, is_paid.then(|| to_hex([3; 32]))).await.unwrap();
        assert_eq!(balance(ledger, "key").await, Some(Usdc::from_cents(cents)), "{id}");
    }
}

#[tokio::test]
async fn sqlite_ledgers_of_formats_1_and_2_are_migrated() {
    for format in [1, 2] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ledger");
        let script =
            format!("{}{} PRAGMA user_version = {format}", super::sqlite::MIGRATIONS[..format].concat(), old_rows());
        rusqlite::Connection::open(&path).unwrap().execute_batch(&script).unwrap();
        old_credit_is_kept_and_counted_once(&Sqlite::open(&path).unwrap()).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_ledgers_of_formats_1_and_2_are_migrated() {
    let server = scratch::Server::start();
    for format in [1, 2] {
        let db = server.connect().await;
        db.run("DROP SCHEMA IF EXISTS tollbox CASCADE", &[]).await.unwrap();
        db.migrate("ledger", &super::postgres::MIGRATIONS[..format]).await.unwrap();
        db.run(&format!("DO $$ BEGIN {} END $$", old_rows()), &[]).await.unwrap();
        old_credit_is_kept_and_counted_once(&Postgres::open(db).await.unwrap()).await;
    }
}

async fn results_expire_and_payments_stay([ledger, other]: Servers) {
    let mut entries = Vec::new();
    for (created_at, keep_until) in [(86_399_999, 1), (86_400_000, now() + HOUR)] {
        let entry = reserve(&*ledger, Entry { created_at, ..payment() }).await;
        ledger.save(&Entry { keep_until: Some(keep_until), ..settled(&entry) }, ME, Some("kept".into())).await.unwrap();
        entries.push(entry);
    }
    assert!(!other.purge().await.unwrap());
    assert_eq!(ledger.result(&entries[0].id).await.unwrap(), None);
    assert_eq!(ledger.result(&entries[1].id).await.unwrap().unwrap(), "kept");
    let days = ledger.totals(Grouping::Day, &Default::default()).await.unwrap();
    let days: Vec<_> = days.iter().map(|day| (&*day.group, day.payments, day.received)).collect();
    assert_eq!(days, [("1970-01-01", 1, PRICE), ("1970-01-02", 1, PRICE)]);
    let page = ledger.payments(&[State::Settled], Some(&entries[0])).await.unwrap();
    assert_eq!(page.iter().map(|entry| &entry.id).collect::<Vec<_>>(), [&entries[1].id]);
}
