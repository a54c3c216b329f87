//! Tells the operator when the facilitator will not put a route in its catalogue.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use reqwest::header::HeaderMap;

use super::Offer;
use crate::json::Object;

/// The facilitator says it again with each payment.
const REPEAT_AFTER: Duration = Duration::from_secs(3600);

/// When each listing's rejection was last logged.
#[derive(Default)]
pub(super) struct Rejections(Mutex<HashMap<String, Instant>>);

impl Rejections {
    pub fn note(&self, offer: &Offer, answer: &HeaderMap) {
        let (Some(listing), Some(reason)) = (&offer.listing, reason_in(answer)) else { return };
        let mut logged = self.0.lock();
        if logged.get(&listing.description).is_none_or(|at| at.elapsed() > REPEAT_AFTER) {
            logged.insert(listing.description.clone(), Instant::now());
            tracing::warn!(resource = offer.url, reason, "the facilitator will not list this route in its catalogue");
        }
    }
}

fn reason_in(answer: &HeaderMap) -> Option<String> {
    let outcomes = BASE64_STANDARD.decode(answer.get("extension-responses")?).ok()?;
    let bazaar = serde_json::from_slice::<Object>(&outcomes).ok()?.object("bazaar");
    let reason = bazaar.text("rejectedReason").unwrap_or("no reason given".into());
    (bazaar.text("status")? == "rejected").then(|| reason.chars().take(500).collect())
}
