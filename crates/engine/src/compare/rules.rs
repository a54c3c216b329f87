use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const DEFAULT_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compare {
    /// Byte for byte; numbers with no tolerance.
    Exact,
    /// Word by word, whatever white space is between.
    Tokens,
    /// Lines, or the items of the returned list, in any order.
    Unordered,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub compare: Option<Compare>,
    pub tolerance: Option<f64>,
}

impl Rules {
    pub fn new(compare: Option<Compare>, tolerance: Option<f64>) -> Result<Self> {
        if tolerance.is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance)) {
            return Err(Error::Invalid("`tolerance` must be a number, zero or more".into()));
        }
        Ok(Self { compare, tolerance })
    }

    /// Compares numbers as they are written. Two integers must be the same, whatever their size.
    pub(super) fn same_number(&self, a: &str, b: &str) -> bool {
        let is_integer = |text: &str| text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        match () {
            () if a == b => true,
            () if is_integer(a) && is_integer(b) => [a, b].iter().all(|&zero| zero == "0" || zero == "-0"),
            () => matches!((a.parse(), b.parse()), (Ok(a), Ok(b)) if self.within_tolerance(a, b)),
        }
    }

    /// The tolerance is relative, or absolute for numbers below 1.
    fn within_tolerance(&self, a: f64, b: f64) -> bool {
        let tolerance =
            self.tolerance.unwrap_or(if self.compare == Some(Compare::Exact) { 0.0 } else { DEFAULT_TOLERANCE });
        (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0) && a.is_finite() && b.is_finite()
    }
}
