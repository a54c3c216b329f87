//! A session's only way out: an HTTP proxy on its own loopback interface, which reaches the hosts that the operator lists.

mod proxy;
mod rules;

pub use proxy::{PORT, serve, variables};
pub use rules::AllowedHost;
