//! A program's output.

use std::borrow::Cow;

use super::budget::{MAX_MEMBERS, TooComplex};
use super::rules::{Compare, Rules};
use crate::error::quoted;
use crate::json::{Kind, Node};

pub fn text_difference(rules: Rules, expected: &str, actual: &str) -> Result<Option<String>, TooComplex> {
    let same_number = |a: &str, b: &str| rules.same_number(a, b);
    // Numbers in a line are read as numbers only when the caller gave a tolerance.
    let same_line = |a: &str, b: &str| {
        a == b || (rules.tolerance.is_some() && first_difference("", tokens(a), tokens(b), same_number).is_none())
    };
    Ok(match rules.compare {
        Some(Compare::Exact) => first_difference("line", expected.split('\n'), actual.split('\n'), str::eq),
        Some(Compare::Tokens) => first_difference("token", tokens(expected), tokens(actual), same_number),
        Some(Compare::Unordered) => first_difference("sorted line", sorted(expected)?, sorted(actual)?, same_line),
        None => first_difference("line", lines(expected), lines(actual), same_line),
    })
}

/// A case's value as a program's input or output: a list is its lines.
pub fn as_text(value: Node<'_>) -> Cow<'_, str> {
    fn unquoted(value: Node<'_>) -> Cow<'_, str> {
        value.as_str().unwrap_or(value.text().into())
    }
    match value.kind() {
        Kind::Null => "".into(),
        Kind::Array => value.items().flat_map(|line| [unquoted(line), "\n".into()]).collect::<String>().into(),
        _ => unquoted(value),
    }
}

/// Fails if `text` has too many lines to sort.
pub fn check_lines(text: &str) -> Result<(), TooComplex> {
    if lines(text).nth(MAX_MEMBERS).is_some() { Err(TooComplex::Members) } else { Ok(()) }
}

fn sorted(text: &str) -> Result<impl Iterator<Item = &str>, TooComplex> {
    check_lines(text)?;
    let mut lines: Vec<_> = lines(text).collect();
    lines.sort_unstable();
    Ok(lines.into_iter())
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
        text_difference(Rules::new(compare, tolerance).unwrap(), expected, actual).unwrap()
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
    fn too_many_lines_are_not_sorted() {
        let rules = Rules::new(Some(Compare::Unordered), None).unwrap();
        let lines = |count: usize| "\n".repeat(count - 1) + "a";
        assert!(text_difference(rules, "a", &lines(MAX_MEMBERS)).unwrap().is_some());
        assert_eq!(text_difference(rules, "a", &lines(MAX_MEMBERS + 1)), Err(TooComplex::Members));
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
