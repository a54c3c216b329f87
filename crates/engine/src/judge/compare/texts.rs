//! A program's output.

use super::Rules;
use crate::Compare;
use crate::error::quoted;

impl Rules {
    pub fn texts(&self, expected: &str, actual: &str) -> Option<String> {
        match self.compare {
            Some(Compare::Exact) => first_difference("line", expected.split('\n'), actual.split('\n'), str::eq),
            Some(Compare::Tokens) => {
                first_difference("token", tokens(expected), tokens(actual), |a, b| self.same_number(a, b))
            }
            Some(Compare::Unordered) => {
                let [expected, actual] = [expected, actual].map(|text| {
                    let mut lines: Vec<_> = lines(text).collect();
                    lines.sort_unstable();
                    lines.into_iter()
                });
                first_difference("sorted line", expected, actual, |a, b| self.same_line(a, b))
            }
            None => first_difference("line", lines(expected), lines(actual), |a, b| self.same_line(a, b)),
        }
    }

    /// Numbers in a line are read as numbers only when the caller gave a tolerance.
    fn same_line(&self, a: &str, b: &str) -> bool {
        let same_tokens = || first_difference("", tokens(a), tokens(b), |a, b| self.same_number(a, b)).is_none();
        a == b || (self.tolerance.is_some() && same_tokens())
    }
}

/// An expected text that was saved by an editor may start with a BOM.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').trim_end().lines().map(str::trim_end)
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split_whitespace()
}

fn first_difference<'a>(
    unit: &str,
    mut expected: impl Iterator<Item = &'a str>,
    mut actual: impl Iterator<Item = &'a str>,
    same: impl Fn(&str, &str) -> bool,
) -> Option<String> {
    let show =
        |piece: Option<&str>| piece.map_or("the end of the output".into(), |piece| format!("{:?}", quoted(piece)));
    (1..)
        .map(|number| (number, expected.next(), actual.next()))
        .take_while(|(_, expected, actual)| expected.or(*actual).is_some())
        .find(|(_, expected, actual)| !expected.zip(*actual).is_some_and(|(expected, actual)| same(expected, actual)))
        .map(|(number, expected, actual)| format!("{unit} {number}: expected {}, got {}", show(expected), show(actual)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(compare: Option<Compare>, tolerance: Option<f64>, expected: &str, actual: &str) -> Option<String> {
        Rules::new(compare, tolerance).unwrap().texts(expected, actual)
    }

    #[test]
    fn line_ends_and_trailing_space_are_ignored_and_nothing_else() {
        assert_eq!(difference(None, None, "\u{feff}a \r\nb\r\n\r\n", "a\nb"), None);
        assert_eq!(difference(None, None, "a\nb", "a\n b").unwrap(), r#"line 2: expected "b", got " b""#);
        assert_eq!(difference(None, None, "a", "a\nb").unwrap(), r#"line 2: expected the end of the output, got "b""#);
        assert!(difference(None, None, "a\nb", "a\n\nb").is_some());
        assert!(difference(None, None, "1.0", "1").is_some());
    }

    #[test]
    fn each_way_of_comparing_keeps_its_promise() {
        assert!(difference(Some(Compare::Exact), None, "a", "a\n").is_some());
        assert_eq!(difference(Some(Compare::Tokens), None, "1 2.0\nx", "1\n2 x"), None);
        assert!(difference(Some(Compare::Tokens), None, "10000000000000000001", "10000000000000000002").is_some());
        assert!(difference(Some(Compare::Tokens), None, "1.5", "nan").is_some());
        assert_eq!(difference(Some(Compare::Unordered), None, "a\nb", "b\na\n"), None);
        assert!(difference(Some(Compare::Unordered), None, "a\na\nb", "b\nb\na").is_some());
        assert_eq!(difference(None, Some(1e-3), "pi 3.1416", "pi 3.14159"), None);
    }
}
