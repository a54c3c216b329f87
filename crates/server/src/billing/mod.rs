//! Charging for calls: prices a call, and hands it to the payment service with the caller's payment or key.

pub(crate) mod credits;
mod listing;
mod prices;
mod service;
mod surcharge;

pub use prices::Price;
pub use service::Billing;
pub(crate) use service::no_key;
pub(crate) use surcharge::Surcharge;
