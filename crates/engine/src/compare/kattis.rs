//! Output, as the default validator of Kattis's problem format compares it.

use super::sequences::first_difference;
use crate::error::{Error, Result, quoted};

#[derive(Clone, Copy, Default)]
pub struct DefaultValidator {
    case_sensitive: bool,
    space_change_sensitive: bool,
    absolute: Option<f64>,
    relative: Option<f64>,
}

impl DefaultValidator {
    pub fn new(flags: &[String]) -> Result<Self> {
        let (mut validator, mut flags) = (Self::default(), flags.iter());
        while let Some(flag) = flags.next() {
            let invalid = |fault| Error::Invalid(format!("`validatorFlags`: `{}` {fault}", quoted(flag)));
            let mut tolerance = || {
                let number = flags.next().and_then(|it| float(it)).filter(|&it| it >= 0.0);
                number.map(Some).ok_or_else(|| invalid("needs a number after it, 0 or more"))
            };
            match &**flag {
                "case_sensitive" => validator.case_sensitive = true,
                "space_change_sensitive" => validator.space_change_sensitive = true,
                "float_absolute_tolerance" => validator.absolute = tolerance()?,
                "float_relative_tolerance" => validator.relative = tolerance()?,
                "float_tolerance" => [validator.absolute, validator.relative] = [tolerance()?; 2],
                _ => return Err(invalid("is not a flag of the default validator")),
            }
        }
        Ok(validator)
    }

    pub(super) fn difference(self, expected: &str, actual: &str) -> Option<String> {
        let [expected, actual] = [expected, actual]
            .map(|text| runs(text).filter(move |run| self.space_change_sensitive || !run.starts_with(is_space)));
        first_difference("token", expected, actual, |expected, actual| self.same(expected, actual))
    }

    fn same(self, expected: &str, actual: &str) -> bool {
        match self.absolute.or(self.relative).and_then(|_| float(expected)) {
            Some(expected) => float(actual).is_some_and(|actual| {
                let mut allowed = self.absolute.into_iter().chain(self.relative.map(|it| it * expected.abs()));
                allowed.any(|allowed| (expected - actual).abs() <= allowed)
            }),
            None if self.case_sensitive => expected == actual,
            None => expected.eq_ignore_ascii_case(actual),
        }
    }
}

/// The tokens, and the white space between them.
fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_gap = is_space(text.chars().next()?);
        let run;
        (run, text) = text.split_at(text.find(|it| is_space(it) != is_gap).unwrap_or(text.len()));
        Some(run)
    })
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

fn float(token: &str) -> Option<f64> {
    token.parse().ok().filter(|number: &f64| number.is_finite())
}

#[test]
fn each_flag_means_what_the_format_says() {
    for (flags, expected, actual, is_accepted) in [
        ("", "Yes 1\n", " yES\r\n\n1", true),
        ("", "1", "1.0", false),
        ("", "1", "1 2", false),
        ("case_sensitive", "Yes", "yes", false),
        ("space_change_sensitive", "a b\n", "A b\n", true),
        ("space_change_sensitive", "a b\n", "a b", false),
        ("float_tolerance 0.5", "1 x", "1.5e0 X", true),
        ("float_tolerance 0.5", "1", "1.50001", false),
        ("float_tolerance 0.5", "1", "nan", false),
        ("float_relative_tolerance 0.1", "100", "105", true),
        ("float_relative_tolerance 0.1", "0", "0.01", false),
        ("float_absolute_tolerance 0.1", "100", "105", false),
    ] {
        let validator = DefaultValidator::new(&Vec::from_iter(flags.split_whitespace().map(String::from))).unwrap();
        assert_eq!(validator.difference(expected, actual).is_none(), is_accepted, "{flags}: {expected} {actual}");
    }
    assert!(["float_tolerance", "other"].iter().all(|&flag| DefaultValidator::new(&[flag.into()]).is_err()));
}
