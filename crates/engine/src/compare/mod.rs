//! Compares what came out with what was expected, and points at the first difference.

mod budget;
mod kattis;
mod rules;
mod sequences;
mod sets;
mod sort;
mod texts;
mod tokens;
mod values;

pub(crate) use budget::{TooComplex, check_sortable};
pub(crate) use kattis::DefaultValidator;
pub use rules::Compare;
pub(crate) use rules::Rules;
pub(crate) use sets::{has_markers, plain, shown};
pub(crate) use texts::{as_text, check_lines, text_difference};
pub(crate) use values::value_difference;
