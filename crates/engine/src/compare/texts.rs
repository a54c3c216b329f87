//! A program's output.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::budget::{MAX_MEMBERS, MAX_SORTED_BYTES, TooComplex};
use super::rules::{Compare, Rules, lowercase};
use super::sequences::first_difference;
use super::tokens::{token_difference, tokens};
use super::values::value_difference;
use crate::json::{Json, Kind, Node};

pub fn text_difference(rules: Rules, expected: &str, actual: &str) -> Result<Option<String>, TooComplex> {
    if let Some(validator) = rules.validator {
        return Ok(validator.difference(expected, actual));
    }
    let same_text = |a: &str, b: &str| rules.same_text(a, b);
    // Numbers in a line are read as numbers only when the caller gave a tolerance.
    let same_line =
        |a: &str, b: &str| same_text(a, b) || (rules.tolerance.is_some() && token_difference(rules, a, b).is_none());
    Ok(match rules.compare {
        Some(Compare::Exact) => first_difference("line", expected.split('\n'), actual.split('\n'), same_text),
        Some(Compare::Tokens) => token_difference(rules, expected, actual),
        Some(Compare::Unordered) => {
            match first_difference("sorted line", sorted(rules, expected)?, sorted(rules, actual)?, same_line) {
                // Numbers that are close need not sort together as text.
                Some(_) if rules.tolerance.is_some() && lines(expected).count() == lines(actual).count() => {
                    value_difference(rules, as_rows(expected)?.node(), as_rows(actual)?.node())?
                }
                difference => difference,
            }
        }
        None => first_difference("line", lines(expected), lines(actual), same_line),
    })
}

/// A list of lines, each a list of its words and numbers.
fn as_rows(text: &str) -> Result<Json, TooComplex> {
    let value = |token: &str| {
        let number = token.parse::<Number>().ok().or_else(|| Number::from_f64(token.parse().ok()?));
        number.map_or(token.into(), Value::Number)
    };
    let mut rows = String::new();
    for line in lines(text) {
        rows.push_str(",[");
        for (index, token) in tokens(line).enumerate() {
            if rows.len() + token.len() > MAX_SORTED_BYTES {
                return Err(TooComplex::Bytes);
            }
            rows.extend([if index > 0 { "," } else { "" }, &value(token).to_string()]);
        }
        rows.push(']');
    }
    Json::parse(&format!("[{}]", rows.get(1..).unwrap_or_default())).map_err(|_| TooComplex::Work)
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

fn sorted(rules: Rules, text: &str) -> Result<impl Iterator<Item = &str>, TooComplex> {
    check_lines(text)?;
    let mut lines: Vec<_> = lines(text).collect();
    lines.sort_unstable_by(|a, b| if rules.ignore_case { lowercase(a).cmp(lowercase(b)) } else { a.cmp(b) });
    Ok(lines.into_iter())
}

/// An expected text that was saved by an editor may start with a BOM.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').trim_end().lines().map(str::trim_end)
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
    fn options_work_together() {
        assert_eq!(difference(Some(Compare::Unordered), Some(1e-3), "10.0 a\n5 b", "5 b\n9.9999 a"), None);
        assert!(difference(Some(Compare::Unordered), Some(1e-3), "10.0 a\n5 b", "5 a\n9.9999 b").is_some());
        for compare in [None, Some(Compare::Exact), Some(Compare::Tokens), Some(Compare::Unordered)] {
            let rules = Rules { ignore_case: true, ..Rules::new(compare, None).unwrap() };
            assert_eq!(text_difference(rules, "YES\nno\nÉ", "yes\nNO\né"), Ok(None));
            assert!(text_difference(rules, "YES\nno", "yes\nyes").unwrap().is_some());
            let [expected, actual] = [r#"["B","a"]"#, r#"["b","A"]"#].map(|text| Json::parse(text).unwrap());
            assert_eq!(value_difference(rules, expected.node(), actual.node()), Ok(None));
        }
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
