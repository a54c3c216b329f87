//! The chains that we take USDC on.

use std::fmt;
use std::str::FromStr;

use crate::evm::{Address, Word, from_hex, keccak, word};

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
    pub(crate) fn asset(self) -> &'static str {
        match self {
            Self::Base => "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
            Self::BaseSepolia => "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
        }
    }

    pub(crate) fn is_asset(self, address: &str) -> bool {
        address.eq_ignore_ascii_case(self.asset())
    }

    /// The token's name and version in its EIP-712 domain.
    pub(crate) fn token(self) -> (&'static str, &'static str) {
        match self {
            Self::Base => ("USD Coin", "2"),
            Self::BaseSepolia => ("USDC", "2"),
        }
    }

    pub(crate) fn domain_separator(self) -> Word {
        let kind = keccak("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
        let (name, version) = self.token();
        let contract = Address(from_hex(self.asset()).expect("the constant is an address"));
        keccak([kind, keccak(name), keccak(version), word(self.chain_id()), contract.word()].as_flattened())
    }
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase().replace(['_', ' '], "-");
        let known = [Self::Base, Self::BaseSepolia].into_iter().find(|it| name == it.name() || name == it.caip2());
        known.ok_or(format!("the network {name:.40} is neither base nor base-sepolia"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
