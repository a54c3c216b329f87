//! A function's result, as JSON.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::{Rules, shown};
use crate::Compare;
use crate::error::quoted;

/// A harness writes a set as an object with this one key, which no ordinary map has.
const SET: &str = "\0set";
/// And with this key, an empty value of a language in which a list and a map are one type.
const EMPTY: &str = "\0empty";
/// Trying every pair is for sets whose members hold sets, or floats close enough to sort either way.
const MOST_PAIRED: usize = 300;

/// The steps to a difference, innermost first, and what it is.
type Difference = (Vec<String>, String);

impl Rules {
    pub fn values(&self, expected: &Value, actual: &Value) -> Option<String> {
        let (mut path, what) = match (self.compare, expected, actual) {
            (Some(Compare::Unordered), Value::Array(expected), Value::Array(actual)) => {
                self.unordered(expected, actual)
            }
            (Some(Compare::Tokens), Value::String(expected), Value::String(actual)) => {
                return self.texts(expected, actual);
            }
            _ => self.difference(expected, actual),
        }?;
        path.reverse();
        Some(if path.is_empty() { what } else { format!("{}: {what}", path.concat()) })
    }

    fn difference(&self, expected: &Value, actual: &Value) -> Option<Difference> {
        let within = |step: String, (mut path, what): Difference| {
            path.push(step);
            (path, what)
        };
        match (expected, actual) {
            _ if actual.get(EMPTY).is_some() => {
                self.difference(expected, &if expected.is_object() { json!({}) } else { json!([]) })
            }
            (Value::Array(expected), _) if let Some(members) = members(actual) => self.unordered(expected, members),
            (Value::Number(a), Value::Number(b)) if self.same_number(a.as_str(), b.as_str()) => None,
            (Value::Array(expected), Value::Array(actual)) => (0..expected.len().max(actual.len())).find_map(|index| {
                Some(within(format!("[{index}]"), self.part(expected.get(index), actual.get(index))?))
            }),
            (Value::Object(expected), Value::Object(fields)) if members(actual).is_none() => {
                let keys = expected.keys().chain(fields.keys().filter(|key| !expected.contains_key(*key)));
                keys.into_iter()
                    .find_map(|key| Some(within(field(key), self.part(expected.get(key), fields.get(key))?)))
            }
            _ if expected == actual && members(actual).is_none() => None,
            _ => Some(mismatch(Some(expected), Some(actual))),
        }
    }

    fn part(&self, expected: Option<&Value>, actual: Option<&Value>) -> Option<Difference> {
        match (expected, actual) {
            (Some(expected), Some(actual)) => self.difference(expected, actual),
            _ => Some(mismatch(expected, actual)),
        }
    }

    fn unordered(&self, expected: &[Value], actual: &[Value]) -> Option<Difference> {
        let [expected, mut actual] = [expected, actual].map(|items| {
            let mut items: Vec<_> = items.iter().collect();
            items.sort_by(|a, b| order(a, b));
            items
        });
        let same = |a, b| self.difference(a, b).is_none();
        let (missing, extra) = if expected.len().max(actual.len()) <= MOST_PAIRED {
            let mut pair_off =
                |item| actual.iter().position(|&other| same(item, other)).map(|index| actual.remove(index));
            (expected.iter().copied().find(|&item| pair_off(item).is_none()), actual.first().copied())
        } else {
            let agreeing = expected.iter().zip(&actual).take_while(|(a, b)| same(a, b)).count();
            let (missing, extra) = (expected.get(agreeing).copied(), actual.get(agreeing).copied());
            (missing.filter(|a| extra.is_none_or(|b| order(a, b).is_le())), extra)
        };
        let what = missing.map(|item| format!("{} is missing", shown(item)));
        Some((Vec::new(), what.or(extra.map(|item| format!("{} is not expected", shown(item))))?))
    }
}

fn mismatch(expected: Option<&Value>, actual: Option<&Value>) -> Difference {
    let [expected, actual] = [expected, actual].map(|value| value.map_or("nothing".into(), shown));
    (Vec::new(), format!("expected {expected}, got {actual}"))
}

fn field(key: &str) -> String {
    let is_word = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_word { format!(".{}", quoted(key)) } else { format!("[{:?}]", quoted(key)) }
}

fn members(value: &Value) -> Option<&Vec<Value>> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(SET)?.as_array()
}

/// The value as callers see it, with each set as a sorted array.
pub fn plain(value: Value) -> Value {
    match value {
        _ if value.get(EMPTY).is_some() => json!([]),
        Value::Object(mut set) if members(&value).is_some() => {
            let mut members = plain(set[SET].take());
            members.as_array_mut().into_iter().for_each(|members| members.sort_by(order));
            members
        }
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, plain(value))).collect(),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        other => other,
    }
}

/// A total order in which values that compare as equal end up side by side.
fn order(a: &Value, b: &Value) -> Ordering {
    let kind = |value: &Value| match value {
        Value::Null => 0,
        Value::Bool(value) => 1 + u8::from(*value),
        Value::Number(_) => 3,
        Value::String(_) => 4,
        Value::Array(_) => 5,
        Value::Object(_) => 6,
    };
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => {
            // Adding zero makes -0 and 0 one. Only integers too large for a float need their digits.
            let [x, y] = [a, b].map(|number| number.as_str().parse().unwrap_or(0.0) + 0.0_f64);
            x.total_cmp(&y).then_with(|| if x.abs() < 9e15 { Ordering::Equal } else { a.as_str().cmp(b.as_str()) })
        }
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Array(a), Value::Array(b)) => {
            first_unequal(a.iter().zip(b).map(|(a, b)| order(a, b))).then(a.len().cmp(&b.len()))
        }
        (Value::Object(a), Value::Object(b)) => {
            let [a, b] = [a, b].map(|fields| fields.iter().collect::<std::collections::BTreeMap<_, _>>());
            first_unequal(a.iter().zip(&b).map(|(a, b)| a.0.cmp(b.0).then_with(|| order(a.1, b.1))))
                .then(a.len().cmp(&b.len()))
        }
        _ => kind(a).cmp(&kind(b)),
    }
}

fn first_unequal(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(expected: &str, actual: &str) -> Option<String> {
        let [expected, actual] =
            [expected, &actual.replace("SET", "\\u0000set")].map(|text| serde_json::from_str(text).unwrap());
        Rules::new(None, None).unwrap().values(&expected, &actual)
    }

    #[test]
    fn equal_values_are_equal() {
        for (expected, actual) in [
            ("1", "1.0"),
            ("0", "-0"),
            ("[0.3]", "[0.30000000000000004]"),
            ("1e20", "100000000000000000000"),
            (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#),
            ("[1,2,3]", r#"{"SET":[3,1,2.0]}"#),
            ("[[2,1],[3]]", r#"{"SET":[{"SET":[3]},{"SET":[1,2]}]}"#),
        ] {
            assert_eq!(difference(expected, actual), None, "{expected} {actual}");
        }
    }

    #[test]
    fn the_first_difference_is_named() {
        for (expected, actual, message) in [
            ("1", "true", "expected 1, got true"),
            ("1", r#""1""#, r#"expected 1, got "1""#),
            (
                "100000000000000000001",
                "100000000000000000000",
                "expected 100000000000000000001, got 100000000000000000000",
            ),
            ("1e308", "1e999", "expected 1e+308, got 1e+999"),
            (r#"[0,0,{"name":"a"}]"#, r#"[0,0,{"name":"b"}]"#, r#"[2].name: expected "a", got "b""#),
            ("[1]", "[1,2]", "[1]: expected nothing, got 2"),
            (r#"{"a b":null}"#, "{}", r#"["a b"]: expected null, got nothing"#),
            ("[1,2]", "[2,1]", "[0]: expected 1, got 2"),
            ("[1,1]", r#"{"SET":[1]}"#, "1 is missing"),
            ("[1]", r#"{"SET":[1,2]}"#, "2 is not expected"),
        ] {
            assert_eq!(difference(expected, actual).as_deref(), Some(message));
        }
    }

    #[test]
    fn large_lists_compare_unordered() {
        let rules = Rules::new(Some(Compare::Unordered), None).unwrap();
        let expected = Value::from_iter(0..5000);
        assert_eq!(rules.values(&expected, &Value::from_iter((0..5000).rev())), None);
        assert_eq!(rules.values(&expected, &Value::from_iter((1..=5000).rev())).unwrap(), "0 is missing");
    }
}
