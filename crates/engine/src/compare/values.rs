//! A function's result, as JSON.

use std::collections::{HashMap, VecDeque};

use super::budget::{Budget, TooComplex};
use super::rules::{Compare, Rules};
use super::sets::{has_markers, shown};
use super::sort::{EMPTY, Ignored, Sorted, set_members, sorted_fields};
use super::tokens::token_difference;
use crate::error::quoted;
use crate::json::{Kind, Node};

/// If sorting leaves more members than this unmatched, sorting another way is cheaper than trying each against each.
const FEW_MEMBERS: usize = 30;

/// Two members can meet several times, so for sets within sets the time would double with each level. Members larger
/// than this are compared once.
const REMEMBERED_BYTES: usize = 64;

/// Whether two members are equal, by where each starts in its text.
type KnownPairs = HashMap<[*const u8; 2], bool>;
type Result<T> = std::result::Result<T, TooComplex>;

/// Holds nodes and not words, since most differences that are found while pairing members are never shown.
struct Difference<'a> {
    /// Innermost first.
    path: Vec<Step<'a>>,
    kind: Mismatch<'a>,
}

enum Step<'a> {
    Index(usize),
    Key(Node<'a>),
}

enum Mismatch<'a> {
    Unequal {
        expected: Option<Node<'a>>,
        actual: Option<Node<'a>>,
    },
    Missing(Node<'a>),
    Extra(Node<'a>),
    /// A set, where the caller asked for an order.
    Unordered,
}

struct Comparison {
    rules: Rules,
    budget: Budget,
}

pub fn value_difference(rules: Rules, expected: Node, actual: Node) -> Result<Option<String>> {
    let comparison = Comparison { rules, budget: Budget::default() };
    let difference = match (rules.compare, expected.kind(), actual.kind()) {
        (Some(Compare::Unordered), Kind::Array, Kind::Array) => comparison.unordered(expected, actual)?,
        (Some(Compare::Tokens), ..) if let Some((expected, actual)) = expected.as_str().zip(actual.as_str()) => {
            return Ok(token_difference(rules, &expected, &actual));
        }
        _ => comparison.values(Some(expected), Some(actual))?,
    };
    Ok(difference.map(Difference::describe))
}

impl Comparison {
    fn values<'a>(&self, expected: Option<Node<'a>>, actual: Option<Node<'a>>) -> Result<Option<Difference<'a>>> {
        let unequal = Mismatch::Unequal { expected, actual };
        let Some((expected, actual)) = expected.zip(actual) else { return Ok(unequal.into()) };
        self.budget.read(std::cmp::max_by_key(expected, actual, |node| node.text().len()))?;
        match (expected.kind(), actual.kind(), set_members(actual)) {
            (kind, ..) if actual.text().starts_with(EMPTY) => {
                let empty = if kind == Kind::Object { Node::EMPTY_OBJECT } else { Node::EMPTY_ARRAY };
                self.values(Some(expected), Some(empty))
            }
            (Kind::Array, _, Some(_))
                if self.rules.compare == Some(Compare::Exact) && expected.items().nth(1).is_some() =>
            {
                Ok(Mismatch::Unordered.into())
            }
            (Kind::Array, _, Some(members)) => self.unordered(expected, members),
            (.., None) if expected == actual => Ok(None),
            (Kind::Number, Kind::Number, _) if self.rules.same_number(expected.text(), actual.text()) => Ok(None),
            (Kind::String, Kind::String, _) if self.rules.same_text(expected.text(), actual.text()) => Ok(None),
            (Kind::Array, Kind::Array, _) => self.arrays(expected, actual),
            (Kind::Object, Kind::Object, None) => self.objects(expected, actual),
            _ => Ok(unequal.into()),
        }
    }

    fn arrays<'a>(&self, expected: Node<'a>, actual: Node<'a>) -> Result<Option<Difference<'a>>> {
        let (mut expected, mut actual) = (expected.items(), actual.items());
        let pairs =
            std::iter::repeat_with(|| (expected.next(), actual.next())).take_while(|&pair| pair != (None, None));
        self.first_difference(pairs.enumerate().map(|(index, (a, b))| (Step::Index(index), a, b)))
    }

    fn objects<'a>(&self, expected: Node<'a>, actual: Node<'a>) -> Result<Option<Difference<'a>>> {
        let _reserved = self.budget.reserve(expected.fields().count().max(actual.fields().count()))?;
        let (wanted, got) = (sorted_fields(expected), sorted_fields(actual));
        let find = |fields: &[(Node<'a>, Node<'a>)], key| {
            fields.binary_search_by_key(&key, |field| field.0).ok().map(|index| fields[index].1)
        };
        let extra = actual.fields().filter(|(key, _)| find(&wanted, *key).is_none());
        let keys = expected.fields().chain(extra).map(|(key, _)| key);
        self.first_difference(keys.map(|key| (Step::Key(key), find(&wanted, key), find(&got, key))))
    }

    fn first_difference<'a>(
        &self,
        pairs: impl Iterator<Item = (Step<'a>, Option<Node<'a>>, Option<Node<'a>>)>,
    ) -> Result<Option<Difference<'a>>> {
        for (step, expected, actual) in pairs {
            if let Some(mut difference) = self.values(expected, actual)? {
                difference.path.push(step);
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    fn unordered<'a>(&self, expected: Node<'a>, actual: Node<'a>) -> Result<Option<Difference<'a>>> {
        let known = &mut KnownPairs::new();
        let ignored = Ignored { case: self.rules.ignore_case, ..Ignored::default() };
        let mut unmatched = self.unmatched(expected, actual, ignored, known)?;
        // Close floats can sort either way, and a list that stands for a set may be written in any order.
        if unmatched[0].len() > FEW_MEMBERS {
            let coarse = Ignored { order: has_markers(actual), last_digits: true, ..ignored };
            let other = self.unmatched(expected, actual, coarse, known)?;
            unmatched = std::cmp::min_by_key(unmatched, other, |[missing, _]| missing.len());
        }
        let [missing, mut extra] = unmatched;
        let _reserved = self.budget.reserve(missing.len().max(extra.len()))?;
        for member in missing {
            match self.position(member, &extra, known)? {
                Some(index) => _ = extra.remove(index),
                None => return Ok(Mismatch::Missing(member).into()),
            }
        }
        Ok(extra.front().and_then(|&member| Mismatch::Extra(member).into()))
    }

    /// Merges the two lists in sorted order, and returns what is left of each.
    fn unmatched<'a>(
        &self,
        expected: Node<'a>,
        actual: Node<'a>,
        ignored: Ignored,
        known: &mut KnownPairs,
    ) -> Result<[VecDeque<Node<'a>>; 2]> {
        let (expected, actual) =
            (Sorted::new(expected, ignored, &self.budget)?, Sorted::new(actual, ignored, &self.budget)?);
        let _reserved = self.budget.reserve(expected.len().max(actual.len()))?;
        let mut sides = [expected.iter().peekable(), actual.iter().peekable()];
        let mut left = [VecDeque::new(), VecDeque::new()];
        loop {
            let lower = match sides.each_mut().map(|side| side.peek().copied()) {
                [None, None] => break,
                [Some((a_key, a)), Some((b_key, b))] => {
                    let are_equal = self.are_equal(a, b, known)?;
                    if b.text().len() > REMEMBERED_BYTES {
                        known.insert(pair_key(a, b), are_equal);
                    }
                    if are_equal {
                        sides.iter_mut().for_each(|side| _ = side.next());
                        continue;
                    }
                    usize::from(b_key < a_key)
                }
                [first, _] => usize::from(first.is_none()),
            };
            left[lower].extend(sides[lower].next().map(|(_, member)| member));
        }
        Ok(left)
    }

    fn position(&self, expected: Node, candidates: &VecDeque<Node>, known: &KnownPairs) -> Result<Option<usize>> {
        for (index, &candidate) in candidates.iter().enumerate() {
            if self.are_equal(expected, candidate, known)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn are_equal(&self, expected: Node, actual: Node, known: &KnownPairs) -> Result<bool> {
        match known.get(&pair_key(expected, actual)) {
            Some(&are_equal) => Ok(are_equal),
            None => Ok(self.values(Some(expected), Some(actual))?.is_none()),
        }
    }
}

fn pair_key(expected: Node, actual: Node) -> [*const u8; 2] {
    [expected, actual].map(|member| member.text().as_ptr())
}

impl<'a> From<Mismatch<'a>> for Option<Difference<'a>> {
    fn from(kind: Mismatch<'a>) -> Self {
        Some(Difference { path: Vec::new(), kind })
    }
}

impl Difference<'_> {
    fn describe(self) -> String {
        let what = match self.kind {
            Mismatch::Unequal { expected, actual } => {
                let [expected, actual] = [expected, actual].map(|value| value.map_or("nothing".into(), shown));
                format!("expected {expected}, got {actual}")
            }
            Mismatch::Missing(member) => format!("{} is missing", shown(member)),
            Mismatch::Extra(member) => format!("{} is not expected", shown(member)),
            Mismatch::Unordered => "expected a list in its exact order, got a set".into(),
        };
        let path: String = self.path.iter().rev().map(Step::describe).collect();
        if path.is_empty() { what } else { format!("{path}: {what}") }
    }
}

impl Step<'_> {
    fn describe(&self) -> String {
        match self {
            Self::Index(index) => format!("[{index}]"),
            Self::Key(key) => {
                let key = key.as_str().unwrap_or_default();
                let is_word = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
                if is_word { format!(".{}", quoted(&key)) } else { format!("[{:?}]", quoted(&key)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::compare::plain;
    use crate::json::Json;
    use crate::testing::{config, values};

    fn compare(compare: Option<Compare>, expected: &str, actual: &str) -> Result<Option<String>> {
        let [expected, actual] =
            [expected, &actual.replace("SET", "\\u0000set")].map(|text| Json::parse(text).unwrap());
        value_difference(Rules::new(compare, None).unwrap(), expected.node(), actual.node())
    }

    fn difference(expected: &str, actual: &str) -> Option<String> {
        compare(None, expected, actual).unwrap()
    }

    /// Turns every list into a set, and writes sets and objects backwards.
    fn as_sets(value: &Value) -> Value {
        match value {
            Value::Array(items) => json!({ "\0set": Value::from_iter(items.iter().rev().map(as_sets)) }),
            Value::Object(fields) => fields.iter().rev().map(|(key, value)| (key, as_sets(value))).collect(),
            other => other.clone(),
        }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn sets_equal_their_members_in_any_order_and_nothing_more(value in values()) {
            let (list, sets) = (json!([value, 0]), Json::of(&as_sets(&json!([value, 0]))));
            prop_assert_eq!(difference(&list.to_string(), sets.text()), None);
            prop_assert_eq!(difference(plain(&sets).unwrap().text(), sets.text()), None);
            for other in [json!([value]), json!([value, 1]), json!([value, 0, 0]), json!([[value], 0])] {
                prop_assert!(difference(&other.to_string(), sets.text()).is_some());
            }
        }
    }

    #[test]
    fn equal_values_are_equal() {
        for (expected, actual) in [
            ("1", "1.0"),
            ("0", "-0"),
            ("[0.3]", "[0.30000000000000004]"),
            ("1e20", "100000000000000000000"),
            (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#),
            (r#"{"a":2}"#, r#"{"a":1,"a":2}"#),
            ("[{},[]]", r#"[{"\u0000empty":true},{"\u0000empty":true}]"#),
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
        let unordered = |actual: Value| {
            compare(Some(Compare::Unordered), &Value::from_iter(0..5000).to_string(), &actual.to_string()).unwrap()
        };
        assert_eq!(unordered(Value::from_iter((0..5000).rev())), None);
        assert_eq!(unordered(Value::from_iter((1..=5000).rev())).unwrap(), "0 is missing");
    }

    #[test]
    fn large_sets_of_sets_compare_in_any_order() {
        let expected = Value::from_iter((0..2000).map(|n| [5000 - n, n]));
        assert_eq!(difference(&expected.to_string(), &as_sets(&expected).to_string()), None);
    }

    #[test]
    fn members_are_paired_by_one_rule_at_any_size() {
        for count in [3, 300, 301, 5000] {
            let points = |noise: f64| Value::from_iter((0..count).map(|n| json!([0.5 + noise * f64::from(n % 7), n])));
            let (expected, actual) = (points(0.0).to_string(), points(1e-12).to_string());
            assert_eq!(compare(Some(Compare::Unordered), &expected, &actual), Ok(None), "{count}");

            // Tuples, which have an order, beside sets, which have none.
            let members = |set: fn(i32) -> Value| {
                Value::from_iter((0..count).flat_map(|n| [json!([[n, -1], set(n)]), json!([[-1, n], set(n)])]))
            };
            let actual = json!({ "\0set": members(|n| json!({ "\0set": [n, 9999] })) });
            assert_eq!(difference(&members(|n| json!([9999, n])).to_string(), &actual.to_string()), None, "{count}");
        }
    }

    #[test]
    fn an_exact_list_is_no_set_unless_it_has_only_one_order() {
        let exact = |expected, actual| compare(Some(Compare::Exact), expected, actual).unwrap();
        assert!(exact("[1,2]", r#"{"SET":[1,2]}"#).unwrap().contains("got a set"));
        assert_eq!(exact("[[1],[]]", r#"[{"SET":[1]},{"SET":[]}]"#), None);
    }

    #[test]
    fn a_difference_deep_within_sets_is_found() {
        for width in [1, 400] {
            let nested = |leaf: i32| {
                (0..20).fold(json!(leaf), |inner, _| (0..width).map(|n| json!([n, -1])).chain([inner]).collect())
            };
            let (expected, actual) = (nested(1).to_string(), as_sets(&nested(2)).to_string());
            assert!(difference(&expected, &actual).is_some());
        }
        let deepest = (0..60).fold(json!(2), |inner, _| json!([inner]));
        assert!(difference(&deepest.to_string().replace('2', "1"), &as_sets(&deepest).to_string()).is_some());
    }

    #[test]
    fn what_is_too_large_to_sort_is_refused() {
        let set = |member: &str, count| format!(r#"{{"SET":[{}0]}}"#, format!("{member},").repeat(count));
        assert_eq!(compare(None, "[]", &set("0", 1 << 20)), Err(TooComplex::Members));
        assert_eq!(compare(None, "[]", &set(&"1".repeat(1 << 10), 8 << 10)), Err(TooComplex::Bytes));
    }
}
