//! The chains that we take USDC on.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{Address, address};
use alloy_sol_types::{Eip712Domain, eip712_domain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    Base,
    BaseSepolia,
}

impl Network {
    /// The name in x402 v1, and in settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::BaseSepolia => "base-sepolia",
        }
    }

    /// The name in x402 v2.
    pub fn caip2(self) -> &'static str {
        match self {
            Self::Base => "eip155:8453",
            Self::BaseSepolia => "eip155:84532",
        }
    }

    pub(crate) fn chain_id(self) -> u64 {
        match self {
            Self::Base => 8453,
            Self::BaseSepolia => 84532,
        }
    }

    /// The address of the USDC contract.
    pub(crate) fn asset(self) -> Address {
        match self {
            Self::Base => address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"),
            Self::BaseSepolia => address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"),
        }
    }

    /// The token's name and version in its EIP-712 domain.
    pub(crate) fn token(self) -> (&'static str, &'static str) {
        match self {
            Self::Base => ("USD Coin", "2"),
            Self::BaseSepolia => ("USDC", "2"),
        }
    }

    pub(crate) fn domain(self) -> Eip712Domain {
        let (name, version) = self.token();
        eip712_domain! { name: name, version: version, chain_id: self.chain_id(), verifying_contract: self.asset(), }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the network {0:.40} is neither base nor base-sepolia")]
pub struct UnknownNetwork(String);

impl FromStr for Network {
    type Err = UnknownNetwork;

    fn from_str(text: &str) -> Result<Self, UnknownNetwork> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        let known = [Self::Base, Self::BaseSepolia].into_iter().find(|it| name == it.name() || name == it.caip2());
        known.ok_or(UnknownNetwork(name))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
