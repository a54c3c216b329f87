//! Takes money for results: x402 payments, API keys with credit, the ledger that records both, and receipts.
//!
//! This crate knows prices and opaque results, and nothing of code or of the web framework. Start reading at
//! [`PaymentService::sell`].

mod chain;
pub mod clock;
mod crypto;
mod days;
mod evm;
mod http;
mod json;
mod keys;
pub mod ledger;
mod money;
mod network;
mod rate_limiter;
mod receipt;
pub mod reconcile;
mod refusal;
mod sales;
pub mod x402;

pub use alloy_primitives::Address;
pub use chain::NodeError;
pub use crypto::sha256;
pub use days::{Day, Days, NotADay};
pub use evm::{AddressError, parse_address};
pub use http::HttpError;
pub use keys::{Key, Restrictions};
pub use money::{AmountError, Usdc};
pub use network::{Network, UnknownNetwork};
pub use rate_limiter::RateLimiter;
pub use receipt::{KeySet, Receipt, ReceiptError, ReceiptSigner};
pub use refusal::Refusal;
pub use reqwest::Url;
pub use sales::{
    Delivery, NotReady, Order, PaymentMethod, PaymentService, Sale, Settlement, StartError, Timing, Work, X402Config,
};
