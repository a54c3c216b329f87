//! The x402 protocol, versions 1 and 2, for the `exact` scheme: what we ask, what buyers send, and who settles it.

mod coinbase;
pub(crate) mod facilitator;
mod offer;
mod payment;

pub use coinbase::CoinbaseKey;
pub use offer::{Challenge, Listing, Offer, Terms};
pub use payment::{Payment, Transfer, Version};
