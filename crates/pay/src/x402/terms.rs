//! What offers and payments have in common.

use crate::{Address, Network};

/// Where the money goes.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub network: Network,
    pub pay_to: Address,
}

/// A version of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1,
    V2,
}

impl Version {
    pub fn network_name(self, network: Network) -> &'static str {
        match self {
            Self::V1 => network.name(),
            Self::V2 => network.caip2(),
        }
    }
}
