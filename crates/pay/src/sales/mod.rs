//! Sells one opaque result for one payment, or for a key's credit.
//!
//! - `service` is the entry point, and `sale` has the types that go in and out.
//! - `purchase` takes one call through its steps. `maintenance` finishes what a call or a crash left open.
//! - `context` is what those two share: `lease` keeps each entry with one server, and `settler` moves the money.
//! - `transition` says which state follows an attempt to settle, and `trust` says who must pay before the work.

mod context;
mod lease;
mod maintenance;
mod purchase;
mod sale;
mod service;
mod settler;
#[cfg(test)]
mod tests;
mod transition;
mod trust;

pub use sale::{Delivery, Order, PaymentMethod, Sale, Settlement, Timing, Work};
pub use service::{NotReady, PaymentService};
pub use settler::{StartError, X402Config};
