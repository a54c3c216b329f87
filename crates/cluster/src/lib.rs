//! Carries jobs from gateways to workers, through a NATS JetStream work queue.
//!
//! Workers that have the same languages share a *lane*: one subject of the queue, and one consumer. A gateway puts a
//! ticket in a lane, and keeps the job until it has an answer. The worker that pulls the ticket asks that gateway for
//! whatever else it needs, and sends it the answer, so nothing that a job prints is ever stored in the broker.

mod gateway;
mod link;
mod wire;
mod worker;

pub use gateway::open_gateway;
pub use link::Link;
pub use worker::Worker;

/// Too random to guess.
fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Ticks first after one `period`, and never hurries to catch up.
fn every(period: std::time::Duration) -> tokio::time::Interval {
    let mut interval = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    interval
}
