//! Amounts of USDC, as whole atomic units.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

const DECIMALS: usize = 6;
const DOLLAR: u64 = 1_000_000;

/// An amount of USDC. It reads and prints as dollars: `0.10`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usdc(u64);

impl Usdc {
    pub const ZERO: Self = Self(0);
    /// The least that a payment may be: Coinbase's facilitator refuses less.
    pub const MIN_PAYMENT: Self = Self(1_000);
    /// The most that can be typed in, which keeps every sum far inside a database's integers.
    pub const MAX: Self = Self(1_000_000 * DOLLAR);

    pub const fn from_cents(cents: u64) -> Self {
        Self(cents * (DOLLAR / 100))
    }

    pub const fn from_units(units: u64) -> Self {
        Self(units)
    }

    pub const fn units(self) -> u64 {
        self.0
    }

    pub const fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }
}

impl std::iter::Sum for Usdc {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}

/// Each `String` is the text that was given.
#[derive(Debug, thiserror::Error)]
pub enum AmountError {
    #[error("{0:.40?} is not an amount in dollars, such as 0.10")]
    Malformed(String),
    #[error("{0:.40} has more than USDC's {DECIMALS} decimal places")]
    TooPrecise(String),
    #[error("{0:.40} is over the limit of {max}", max = Usdc::MAX)]
    TooLarge(String),
}

impl FromStr for Usdc {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        let number = text.trim().trim_start_matches('$');
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if !digits(whole) || !digits(fraction) || whole.len() + fraction.len() == 0 {
            return Err(AmountError::Malformed(text.into()));
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > DECIMALS {
            return Err(AmountError::TooPrecise(number.into()));
        }
        let amount = format!("{whole}{fraction:0<DECIMALS$}").parse().map(Self).ok();
        amount.filter(|amount| *amount <= Self::MAX).ok_or_else(|| AmountError::TooLarge(number.into()))
    }
}

impl fmt::Display for Usdc {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:0DECIMALS$}", self.0 % DOLLAR);
        out.pad(&format!("{}.{:0<2}", self.0 / DOLLAR, fraction.trim_end_matches('0')))
    }
}

impl Serialize for Usdc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_read_exactly() {
        for (text, units, shown) in [
            ("0.10", 100_000, "0.10"),
            (" $1 ", 1_000_000, "1.00"),
            (".5", 500_000, "0.50"),
            ("0.000001", 1, "0.000001"),
            ("4.350000000", 4_350_000, "4.35"),
        ] {
            let amount: Usdc = text.parse().unwrap();
            assert_eq!((amount.units(), amount.to_string().as_str()), (units, shown));
        }
    }

    #[test]
    fn doubtful_amounts_are_refused() {
        for text in ["", ".", "-1", "+1", "1e3", "0,10", "0.0000001", "1000000.01", "99999999999999999999", "１"] {
            assert!(text.parse::<Usdc>().is_err(), "{text}");
        }
    }
}
