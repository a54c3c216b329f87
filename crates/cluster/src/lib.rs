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

/// No lock here guards state that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Too random to guess.
fn random_id() -> String {
    let bytes = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    hex::encode(bytes.expect("the kernel gives random bytes").expose())
}

/// Ticks first after one `period`, and never hurries to catch up.
fn every(period: std::time::Duration) -> tokio::time::Interval {
    let mut interval = tokio::time::interval_at(tokio::time::Instant::now() + period, period);
    interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    interval
}
