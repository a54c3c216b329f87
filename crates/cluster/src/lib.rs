//! Carries jobs from gateways to workers, through a NATS JetStream work queue.
//!
//! Workers that have the same languages share a *lane*: one subject of the queue, and one consumer. A gateway puts a
//! ticket in a lane, and keeps the job until it has an answer. The worker that pulls the ticket asks that gateway for
//! whatever else it needs, and sends it the answer, so nothing that a job prints is ever stored in the broker.
//!
//! A session stays on one worker. Each call on it goes straight there, over a link of its own.

mod connection;
mod error;
mod gateway;
mod heartbeat;
mod link;
mod wire;
mod worker;

pub use connection::NatsConfig;
pub use error::Error;
pub use gateway::open_gateway;
pub use worker::Worker;
