//! Charging for calls: prices a call, and hands it to the payment service with the caller's payment or key.

pub(crate) mod credits;
mod listing;
mod prices;
mod profile;
mod service;
mod surcharge;
pub(crate) mod usage;

pub use prices::Price;
pub(crate) use profile::ICON_PATH;
pub use profile::Profile;
pub use service::Billing;
pub(crate) use service::no_key;
pub(crate) use surcharge::Surcharge;
