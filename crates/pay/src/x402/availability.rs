//! Whether the facilitator serves this operator: it may refuse the key, or a spent allowance, or the rate.
//!
//! A refusal stops sales, and then no buyer's call can show that it has ended. So we probe until it has.

use crate::clock::{Millis, SECOND};

const FIRST_WAIT: Millis = SECOND;
const MAX_WAIT: Millis = 30 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Endpoint {
    Verify,
    Settle,
}

#[derive(Default)]
pub(super) struct Availability {
    /// Why sales are stopped.
    pub refusal: Option<String>,
    /// Whether the last settlement was refused. A probe can pass where a real settlement would not, so only a real one
    /// clears this.
    pub is_unproven: bool,
    probe: Option<Probe>,
}

#[derive(Clone, Copy)]
struct Probe {
    endpoint: Endpoint,
    at: Millis,
    wait: Millis,
}

impl Availability {
    /// Anyone can cause a verification, so its refusal stops sales only if the probe is refused too.
    pub fn verification_refused(&mut self, now: Millis) {
        self.probe.get_or_insert(Probe { endpoint: Endpoint::Verify, at: now, wait: FIRST_WAIT });
    }

    pub fn settlement_refused(&mut self, reason: String, now: Millis) {
        self.stop_sales(reason);
        self.is_unproven = true;
        if self.probe.is_none_or(|probe| probe.endpoint != Endpoint::Settle) {
            self.probe = Some(Probe { endpoint: Endpoint::Settle, at: now + FIRST_WAIT, wait: FIRST_WAIT });
        }
    }

    pub fn settled(&mut self) {
        self.is_unproven = false;
        self.probe_passed(Endpoint::Settle);
    }

    /// The endpoint to probe now, if any. The wait before the next probe doubles.
    pub fn start_probe(&mut self, now: Millis) -> Option<Endpoint> {
        let probe = self.probe.as_mut().filter(|probe| probe.at <= now)?;
        probe.wait = MAX_WAIT.min(probe.wait * 2);
        probe.at = now + probe.wait;
        Some(probe.endpoint)
    }

    pub fn probe_refused(&mut self, reason: String) {
        // A settlement may have passed while the probe was under way, and then no later probe would resume sales.
        if self.probe.is_some() {
            self.stop_sales(reason);
        }
    }

    pub fn probe_passed(&mut self, endpoint: Endpoint) {
        if self.probe.take_if(|probe| probe.endpoint == endpoint).is_some() && self.refusal.take().is_some() {
            tracing::info!("the facilitator serves this server again, so x402 sales resume");
        }
    }

    fn stop_sales(&mut self, reason: String) {
        if self.refusal.is_none() {
            tracing::error!(
                reason,
                "x402 sales stop until the facilitator serves this server; check your API key, allowance and rate there"
            );
        }
        self.refusal = Some(reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_settlement_stops_sales_until_a_probe_passes() {
        let mut availability = Availability::default();
        availability.settlement_refused("402".into(), 0);
        let probes: Vec<_> = (0..100).filter(|second| availability.start_probe(second * SECOND).is_some()).collect();
        assert_eq!(probes, [1, 3, 7, 15, 31, 61, 91]);
        availability.probe_passed(Endpoint::Verify);
        assert_eq!(availability.refusal.as_deref(), Some("402"));

        availability.probe_passed(Endpoint::Settle);
        assert_eq!((&availability.refusal, availability.is_unproven), (&None, true));
        assert_eq!(availability.start_probe(Millis::MAX), None);
        availability.settled();
        availability.probe_refused("late".into());
        assert_eq!((availability.refusal, availability.is_unproven), (None, false));
    }

    #[test]
    fn a_refused_verification_stops_sales_only_if_the_probe_is_refused_too() {
        let mut availability = Availability::default();
        availability.verification_refused(0);
        assert_eq!((availability.start_probe(0), &availability.refusal), (Some(Endpoint::Verify), &None));
        availability.probe_refused("401".into());
        assert_eq!(availability.refusal.as_deref(), Some("401"));
        availability.probe_passed(Endpoint::Verify);
        assert_eq!((availability.refusal, availability.is_unproven), (None, false));
    }
}
