//! Takes money for results: x402 payments, API keys with credit, the ledger that records both, and receipts.
//!
//! This crate knows prices and opaque results, and nothing of code or of the web framework. [`Cashier::sell`] is the
//! way in.

mod cashier;
mod chain;
pub mod clock;
mod crypto;
mod evm;
mod http;
mod json;
mod keys;
pub mod ledger;
mod money;
mod network;
mod rates;
mod receipt;
mod refusal;
pub mod x402;

pub use alloy_primitives::Address;
pub use cashier::{Cashier, Delivery, Order, Sale, Selling, Settlement, Tender, Timing, Work};
pub use crypto::sha256;
pub use evm::{AddressError, parse_address};
pub use keys::Key;
pub use money::Usdc;
pub use network::Network;
pub use rates::Rates;
pub use receipt::{KeySet, Notary, Receipt};
pub use refusal::Refusal;
pub use reqwest::Url;
