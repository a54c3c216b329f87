//! The parts of the USDC contract that we use, and Ethereum values as people and x402 write them.

use alloy_primitives::hex::FromHex;
use alloy_primitives::{Address, B256, Signature, U256};

alloy_sol_types::sol! {
    /// What a buyer signs (EIP-3009).
    #[derive(Debug, PartialEq)]
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }

    function authorizationState(address authorizer, bytes32 nonce) returns (bool);

    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// No message quotes the text: a private key pasted by mistake must not reach a log.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    #[error("this looks like a private key; give the wallet's address, 0x and 40 hexadecimal digits")]
    PrivateKey,
    #[error("an address is 0x and 40 hexadecimal digits")]
    Malformed,
    #[error("the address fails its checksum, so it is mistyped; copy it again from the wallet")]
    Checksum,
}

/// Reads an address that a person typed, so mixed case has to be a valid EIP-55 checksum.
pub fn parse_address(text: &str) -> Result<Address, AddressError> {
    let text = text.trim();
    let address: Address = from_hex(text).ok_or(match text.len() {
        64 | 66 => AddressError::PrivateKey,
        _ => AddressError::Malformed,
    })?;
    let digits = &text[2..];
    let is_mixed_case = digits != digits.to_lowercase() && digits != digits.to_uppercase();
    if is_mixed_case && digits != &address.to_string()[2..] {
        return Err(AddressError::Checksum);
    }
    Ok(address)
}

/// Stricter than alloy's parser, which lets the `0x` be left out.
pub(crate) fn from_hex<T: FromHex>(text: &str) -> Option<T> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"))?;
    T::from_hex(format!("0x{digits}")).ok()
}

/// Stricter than alloy's parser, which takes underscores and the empty string.
pub(crate) fn from_decimal(text: &str) -> Option<U256> {
    let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    U256::from_str_radix(text, 10).ok().filter(|_| is_digits)
}

/// The account whose key made `signature`, if that is a plain ECDSA signature of `digest`.
pub(crate) fn recover_signer(digest: &B256, signature: &[u8]) -> Option<Address> {
    // Anyone can turn a signature into its high-s twin, which alloy accepts and the token does not.
    let signature = Signature::from_raw(signature).ok().filter(|signature| signature.normalize_s().is_none())?;
    signature.recover_address_from_prehash(digest).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";

    #[test]
    fn addresses_in_one_case_read_and_print_with_their_checksum() {
        for text in [ADDRESS.to_owned(), ADDRESS.to_lowercase(), ADDRESS.to_uppercase(), format!(" {ADDRESS}\r\n")] {
            assert_eq!(parse_address(&text).unwrap().to_string(), ADDRESS);
        }
    }

    #[test]
    fn a_mistyped_address_is_caught() {
        assert_eq!(parse_address(&ADDRESS.replace("2913", "2918")), Err(AddressError::Checksum));
        for text in [&ADDRESS[..41], &ADDRESS[2..], &format!("0x{ADDRESS}")] {
            assert_eq!(parse_address(text), Err(AddressError::Malformed));
        }
        assert_eq!(parse_address(&B256::repeat_byte(7).to_string()), Err(AddressError::PrivateKey));
    }

    #[test]
    fn decimals_fill_256_bits_and_no_more() {
        let max = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
        assert_eq!(from_decimal("1798198160"), Some(U256::from(1_798_198_160)));
        assert_eq!(from_decimal(max), Some(U256::MAX));
        for text in [&max.replace("935", "936"), "", "-1", "1.0", "0x1", "1_0"] {
            assert_eq!(from_decimal(text), None, "{text}");
        }
    }
}
