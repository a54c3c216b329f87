//! A payment service on a real ledger, with a scripted facilitator on loopback and a clock that the test moves.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::hex::encode_prefixed as to_hex;
use axum::http::{StatusCode, Uri};
use bytes::Bytes;
use k256::ecdsa::SigningKey;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::clock::{self, Millis, SECOND};
use crate::crypto::{random, random_id};
use crate::ledger::{Ledger, Sqlite, State};
use crate::sales::context::Context;
use crate::sales::{Order, PaymentMethod, PaymentService, Sale, Settlement, Work, X402Config, maintenance};
use crate::x402::{Offer, Payment, Terms};
use crate::{Address, Network, Refusal, Usdc};

pub const PRICE: Usdc = Usdc::from_cents(10);
pub const KEEP_RESULTS: Duration = Duration::from_secs(24 * 3600);
const TERMS: Terms = Terms { network: Network::Base, pay_to: Address::repeat_byte(7) };

/// What has happened, in order: `verify`, `settle`, `has_room` and `run`.
type Events = Arc<Mutex<Vec<&'static str>>>;

/// What the facilitator does with one request.
#[derive(Clone)]
pub enum Answer {
    Json(u16, Value),
    Never,
}

pub fn failure(status: u16, reason: &str) -> Answer {
    Answer::Json(status, json!({"success": false, "errorReason": reason, "isValid": false, "invalidReason": reason}))
}

/// Answers that come before the facilitator's usual success, each for the endpoint that it names.
type Script = Arc<Mutex<VecDeque<(&'static str, Answer)>>>;

pub struct Fixture {
    pub ledger: Arc<dyn Ledger>,
    /// Calls go to this one.
    pub service: Arc<PaymentService>,
    events: Events,
    script: Script,
    facilitator_url: String,
    directory: TempDir,
}

/// One request, which can be sent many times.
#[derive(Clone)]
pub struct Request {
    pub hash: String,
    pub funds: Option<String>,
    pub settle_first: bool,
    /// The job runs until this is notified.
    pub finish: Option<Arc<Notify>>,
}

impl Request {
    pub fn job() -> Self {
        Self { hash: random_id(), funds: None, settle_first: false, finish: None }
    }

    pub fn credit(key: &str) -> Self {
        Self { funds: Some(key.into()), settle_first: true, ..Self::job() }
    }
}

struct Job {
    events: Events,
    finish: Option<Arc<Notify>>,
}

impl Work for Job {
    type Error = Refusal;

    async fn has_room(&self, _: &str) -> Result<(), Refusal> {
        self.events.lock().push("has_room");
        Ok(())
    }

    async fn run(self, _: &str, _: Option<Settlement>) -> Result<Bytes, Refusal> {
        self.events.lock().push("run");
        if let Some(finish) = self.finish {
            finish.notified().await;
        }
        Ok(random_id().into())
    }
}

pub struct Wallet(SigningKey);

impl Wallet {
    pub fn new() -> Self {
        Self(SigningKey::from_slice(&random::<32>()).unwrap())
    }

    /// A new payment of the price, valid for 300 s.
    pub fn sign(&self) -> Payment {
        let from = Address::from_private_key(&self.0);
        let authorization = json!({
            "from": from, "to": TERMS.pay_to.to_string(), "value": PRICE.units(), "validAfter": 0,
            "validBefore": clock::now() / SECOND + 300, "nonce": to_hex(random::<32>()),
        });
        let signed = |signature: &[u8]| {
            let payload = json!({"authorization": authorization, "signature": to_hex(signature)});
            Payment::from_json(json!({"x402Version": 1, "scheme": "exact", "network": "base", "payload": payload}))
        };
        let digest = signed(&[]).unwrap().transfer.digest(TERMS.network);
        let (signature, recovery) = self.0.sign_prehash_recoverable(&digest[..]).unwrap();
        signed(&[&signature.to_vec()[..], &[27 + recovery.to_byte()]].concat()).unwrap()
    }
}

impl Fixture {
    pub async fn new() -> Self {
        let (events, script, directory) = (Events::default(), Script::default(), tempfile::tempdir().unwrap());
        let facilitator_url = start_facilitator(events.clone(), script.clone()).await;
        let ledger: Arc<dyn Ledger> = Arc::new(Sqlite::open(&directory.path().join("ledger")).unwrap());
        let service = connect(&ledger, &facilitator_url).await;
        Self { ledger, service, events, script, facilitator_url, directory }
    }

    /// Starts another service on the ledger. Nothing renews the old one's leases, as if it had been killed.
    pub async fn restart(&mut self) {
        self.service = connect(&self.ledger, &self.facilitator_url).await;
    }

    /// Makes every change to an entry fail, as a full disk does, until the function that this returns is called.
    pub fn fill_disk(&self) -> impl FnOnce() + use<> {
        let db = rusqlite::Connection::open(self.directory.path().join("ledger")).unwrap();
        for change in ["update", "delete"] {
            let abort = "SELECT RAISE(ABORT, 'the disk is full')";
            db.execute_batch(&format!("CREATE TRIGGER no_{change} BEFORE {change} ON entries BEGIN {abort}; END"))
                .unwrap();
        }
        move || db.execute_batch("DROP TRIGGER no_update; DROP TRIGGER no_delete").unwrap()
    }

    pub fn script(&self, endpoint: &'static str, answer: Answer, times: usize) {
        self.script.lock().extend(std::iter::repeat_n((endpoint, answer), times));
    }

    pub fn clear_script(&self) {
        self.script.lock().clear();
    }

    pub fn pay(&self, request: &Request, payment: &Payment) -> impl Future<Output = Result<Sale, Refusal>> + use<> {
        let offer = Offer { url: "http://localhost/run".into(), price: PRICE, listing: None, service: None };
        self.sell(request, PaymentMethod::Payment { payment: Box::new(payment.clone()), offer })
    }

    pub fn sell(
        &self,
        request: &Request,
        payment_method: PaymentMethod,
    ) -> impl Future<Output = Result<Sale, Refusal>> + use<> {
        let Request { hash, funds, settle_first, finish } = request.clone();
        let is_payment = matches!(payment_method, PaymentMethod::Payment { .. });
        let answer_by = is_payment.then(|| Instant::now() + Duration::from_secs(55));
        let order =
            Order { route: "/run".into(), request: hash, idempotency_key: None, funds, settle_first, answer_by };
        let (service, job) = (self.service.clone(), Job { events: self.events.clone(), finish });
        async move { service.sell(order, payment_method, Ok(job)).await }
    }

    /// Moves the clock on, and runs the service's background tasks once.
    pub async fn skip(&self, time: Millis) {
        clock::SKIPPED.set(clock::SKIPPED.get() + time);
        self.service.context.leases.renew().await.unwrap();
        maintenance::probe_facilitator(self.service.context.clone()).await.unwrap();
        maintenance::follow_up_due(self.service.context.clone()).await.unwrap();
        self.ledger.purge().await.unwrap();
    }

    pub fn take_events(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.events.lock())
    }

    pub fn count(&self, event: &str) -> usize {
        self.events.lock().iter().filter(|it| **it == event).count()
    }

    pub async fn states(&self) -> Vec<State> {
        self.ledger.payments(&State::ALL, None).await.unwrap().iter().map(|entry| entry.state).collect()
    }

    pub async fn balance(&self, key: &str) -> Option<Usdc> {
        self.ledger.key(key).await.unwrap()?.balance
    }
}

pub async fn until(is_reached: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_reached().await {
        assert!(Instant::now() < deadline, "timed out waiting for a condition");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

async fn connect(ledger: &Arc<dyn Ledger>, facilitator_url: &str) -> Arc<PaymentService> {
    let config = X402Config {
        terms: TERMS,
        facilitator: Some(facilitator_url.parse().unwrap()),
        facilitator_key: None,
        facilitator_timeout: Duration::from_secs(60),
        rpc_url: None,
    };
    PaymentService::new(Context::connect(ledger.clone(), Some(config), KEEP_RESULTS).await.unwrap())
}

async fn start_facilitator(events: Events, script: Script) -> String {
    let handle = move |uri: Uri, _: Bytes| async move {
        let (endpoint, usual) = match uri.path() {
            "/verify" => ("verify", json!({"isValid": true})),
            "/settle" => ("settle", json!({"success": true, "transaction": to_hex(random::<32>())})),
            _ => {
                let kinds = json!({"kinds": [{"x402Version": 2, "scheme": "exact", "network": "eip155:8453"}]});
                return (StatusCode::OK, kinds.to_string());
            }
        };
        events.lock().push(endpoint);
        let scripted = script.lock().pop_front_if(|(name, _)| *name == endpoint);
        match scripted.map_or(Answer::Json(200, usual), |(_, answer)| answer) {
            Answer::Json(status, body) => (StatusCode::from_u16(status).unwrap(), body.to_string()),
            Answer::Never => pending().await,
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
    url
}
