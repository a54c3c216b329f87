//! The types through which every dialect runs jobs, so that payment, keys and receipts apply to all alike.
//!
//! A [`Caller`] makes a [`Call`] for some [`Work`], and gets a [`Reply`] or a [`Rejection`]. All five are plain data,
//! so a caller need not be an HTTP exchange.

mod call;
mod caller;
pub(crate) mod keys;
pub(crate) mod live;
mod permit;
mod reply;
pub(crate) mod restrictions;
mod work;

pub(crate) use call::Call;
pub(crate) use caller::Caller;
pub(crate) use permit::{CLIENT_TIMEOUT, Permit};
pub(crate) use reply::{ConfirmingBody, Rejection, Reply};
pub(crate) use work::{Work, render_aside};
