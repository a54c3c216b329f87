//! The x402 protocol, versions 1 and 2, for the `exact` scheme: what we ask, what buyers send, and who settles it.

pub(crate) mod answer;
mod availability;
pub(crate) mod facilitator;
mod key;
mod offer;
mod payment;
mod rejections;
mod terms;

pub use facilitator::FacilitatorError;
pub use key::{FacilitatorKey, KeyError};
pub use offer::{Challenge, Listing, Offer, Service};
pub use payment::{Payment, Transfer};
pub use terms::{Terms, Version};
