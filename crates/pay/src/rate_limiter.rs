//! Holds each caller to a rate, on this server. A caller may spend a whole minute's calls at once.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Refusal;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct RateLimiter {
    /// For each caller, the time at which its full allowance is back. Each call moves that time on.
    refilled_at: Mutex<HashMap<String, Instant>>,
}

impl RateLimiter {
    pub fn take(&self, caller: &str, per_minute: u32, now: Instant) -> Result<(), Refusal> {
        let mut callers = self.refilled_at.lock();
        // Before the map grows, drop the callers whose allowance is full again.
        if callers.len() == callers.capacity() {
            callers.retain(|_, refilled_at| *refilled_at > now);
            let count = callers.len();
            callers.reserve(count);
        }
        let refilled_at = callers.entry(caller.into()).or_insert(now);
        let next = now.max(*refilled_at) + MINUTE / per_minute.max(1);
        if next > now + MINUTE {
            return Err(Refusal::RateLimited { per_minute, retry_after: next - (now + MINUTE) });
        }
        *refilled_at = next;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_gets_its_rate_and_no_more() {
        let (rate_limiter, start) = (RateLimiter::default(), Instant::now());
        assert_eq!((0..5).filter(|_| rate_limiter.take("a", 3, start).is_ok()).count(), 3);
        let Err(Refusal::RateLimited { retry_after, .. }) = rate_limiter.take("a", 3, start) else {
            panic!("not limited")
        };
        assert_eq!(retry_after, Duration::from_secs(20));
        assert!(rate_limiter.take("a", 3, start + retry_after).is_ok());
        assert!(rate_limiter.take("a", 3, start + retry_after).is_err());
    }

    #[test]
    fn callers_who_have_gone_are_forgotten() {
        let (rate_limiter, start) = (RateLimiter::default(), Instant::now());
        (0..10_000).for_each(|n| rate_limiter.take(&n.to_string(), 1, start + Duration::from_secs(n)).unwrap());
        assert!(rate_limiter.refilled_at.lock().len() < 1000);
    }
}
