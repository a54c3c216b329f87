//! The few Ethereum values that a payment is made of.

use std::fmt;
use std::str::FromStr;

use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use sha3::{Digest, Keccak256};

/// A 256-bit value, big-endian, as the EVM lays it out.
pub(crate) type Word = [u8; 32];

pub(crate) fn keccak(bytes: impl AsRef<[u8]>) -> Word {
    Keccak256::digest(bytes).into()
}

pub(crate) fn word(number: u64) -> Word {
    let mut word = [0; 32];
    word[24..].copy_from_slice(&number.to_be_bytes());
    word
}

/// The word's value, or `u64::MAX` if it is larger.
pub(crate) fn saturate(word: &Word) -> u64 {
    word.iter().fold(0, |number: u64, byte| number.saturating_mul(256).saturating_add(u64::from(*byte)))
}

pub(crate) fn word_from_decimal(text: &str) -> Option<Word> {
    let mut word = [0; 32];
    for digit in text.chars() {
        let mut carry = digit.to_digit(10)?;
        for byte in word.iter_mut().rev() {
            let sum = u32::from(*byte) * 10 + carry;
            (*byte, carry) = (sum.to_le_bytes()[0], sum >> 8);
        }
        if carry > 0 {
            return None;
        }
    }
    (!text.is_empty()).then_some(word)
}

pub(crate) fn to_hex(bytes: impl AsRef<[u8]>) -> String {
    format!("0x{}", hex::encode(bytes))
}

pub(crate) fn from_hex<T: hex::FromHex>(text: &str) -> Option<T> {
    T::from_hex(text.strip_prefix("0x").or(text.strip_prefix("0X"))?).ok()
}

/// An account on the chain. It prints with its EIP-55 checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub(crate) [u8; 20]);

impl Address {
    pub(crate) fn word(self) -> Word {
        let mut word = [0; 32];
        word[12..].copy_from_slice(&self.0);
        word
    }

    /// The account whose key made `signature`, if that is a plain ECDSA signature of `digest`.
    pub(crate) fn recover(digest: &Word, signature: &[u8]) -> Option<Self> {
        let (v, r_and_s) = signature.split_last()?;
        let recovery = RecoveryId::from_byte(v % 27)?;
        let key = VerifyingKey::recover_from_prehash(digest, &Signature::from_slice(r_and_s).ok()?, recovery).ok()?;
        keccak(&key.to_encoded_point(false).as_bytes()[1..]).last_chunk().copied().map(Self)
    }
}

impl FromStr for Address {
    type Err = String;

    /// Reads an address that a person typed, so mixed case has to be a right checksum.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // The text is never echoed: a private key pasted by mistake must not reach a log.
        let address = Self(from_hex(text).ok_or(match text.len() {
            64 | 66 => "this looks like a private key; give the wallet's address, 0x and 40 hexadecimal digits",
            _ => "an address is 0x and 40 hexadecimal digits",
        })?);
        let digits = &text[2..];
        let mixed_case = digits != digits.to_lowercase() && digits != digits.to_uppercase();
        if mixed_case && digits != &address.to_string()[2..] {
            return Err("the address fails its checksum, so it is mistyped; copy it again from the wallet".into());
        }
        Ok(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = hex::encode(self.0);
        let checksum = hex::encode(keccak(&digits));
        let cased = |(digit, check): (char, char)| if check >= '8' { digit.to_ascii_uppercase() } else { digit };
        write!(out, "0x{}", digits.chars().zip(checksum.chars()).map(cased).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";

    #[test]
    fn addresses_in_one_case_read_and_print_with_their_checksum() {
        for text in [ADDRESS.to_owned(), ADDRESS.to_lowercase(), ADDRESS.to_uppercase(), format!(" {ADDRESS}\r\n")] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), ADDRESS);
        }
    }

    #[test]
    fn a_mistyped_address_is_caught() {
        assert!(ADDRESS.replace("2913", "2918").parse::<Address>().unwrap_err().contains("checksum"));
        assert!(ADDRESS[..41].parse::<Address>().unwrap_err().contains("40 hexadecimal"));
        assert!(to_hex([7; 32]).parse::<Address>().unwrap_err().contains("private key"));
    }

    #[test]
    fn decimals_fill_a_word_and_no_more() {
        let most = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
        assert_eq!(word_from_decimal("1798198160"), Some(word(1_798_198_160)));
        assert_eq!(word_from_decimal(most), Some([0xff; 32]));
        assert_eq!(saturate(&[0xff; 32]), u64::MAX);
        for text in [&most.replace("935", "936"), "", "-1", "1.0", "0x1"] {
            assert_eq!(word_from_decimal(text), None, "{text}");
        }
    }
}
