use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

/// How often each side shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// The first tick comes after one [`HEARTBEAT`], and a late tick delays the rest.
pub fn heartbeats() -> Interval {
    let mut interval = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}
