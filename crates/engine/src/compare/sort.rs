//! A total order on values, in which those that compare as equal end up side by side.
//!
//! Each value is read once, into a key whose bytes are in that order.

use std::ops::Range;

use super::budget::{Budget, TooComplex, check_sortable};
use super::rules::lowercase;
use crate::json::{Kind, Node};

/// A harness writes a set as an object with this one key, which no ordinary map has.
pub(super) const SET: &str = r#"{"\u0000set":"#;
/// A harness writes this key for an empty value of a language in which a list and a map are one type.
pub(super) const EMPTY: &str = r#"{"\u0000empty":"#;

/// The first byte of each kind of key.
#[repr(u8)]
enum Tag {
    End,
    Null,
    False,
    True,
    Negative,
    Positive,
    String,
    Array,
    Object,
}

/// What the keys leave out. By default, nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Ignored {
    pub case: bool,
    /// Every list gets the key that it would have as a set.
    pub order: bool,
    /// Small numbers are rounded to seven digits.
    pub last_digits: bool,
}

/// The items of a list, in order.
pub(super) struct Sorted<'a> {
    keys: Vec<u8>,
    items: Vec<(Range<u32>, Node<'a>)>,
}

impl<'a> Sorted<'a> {
    pub fn new(list: Node<'a>, ignored: Ignored, budget: &Budget) -> Result<Self, TooComplex> {
        budget.read(list)?;
        let (mut keys, mut items) = (Vec::new(), Vec::with_capacity(check_sortable(list)?));
        for item in list.items() {
            let start = keys.len() as u32;
            write_key(item, ignored, budget, &mut keys)?;
            items.push((start..keys.len() as u32, item));
        }
        items.sort_unstable_by_key(|(key, _)| &keys[key.start as usize..key.end as usize]);
        Ok(Self { keys, items })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Each item after its key.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Node<'a>)> {
        self.items.iter().map(|(key, item)| (&self.keys[key.start as usize..key.end as usize], *item))
    }
}

/// The list of a set's members, if `node` is a set.
pub(super) fn set_members(node: Node) -> Option<Node> {
    let mut fields = node.text().starts_with(SET).then(|| node.fields())?;
    fields.next().map(|(_, list)| list).filter(|list| list.kind() == Kind::Array && fields.next().is_none())
}

/// An object's fields by key. Of a repeated key, the last value counts.
pub(super) fn sorted_fields(object: Node) -> Vec<(Node, Node)> {
    let mut fields: Vec<_> = object.fields().collect();
    fields.sort_unstable_by_key(|(key, _)| (*key, std::cmp::Reverse(key.text().as_ptr())));
    fields.dedup_by_key(|(key, _)| *key);
    fields
}

fn write_key(node: Node, ignored: Ignored, budget: &Budget, key: &mut Vec<u8>) -> Result<(), TooComplex> {
    budget.read(node)?;
    let is_unordered = node.kind() == Kind::Array && ignored.order;
    match (node.kind(), if is_unordered { Some(node) } else { set_members(node) }) {
        (_, Some(list)) => {
            key.push(Tag::Array as u8);
            Sorted::new(list, ignored, budget)?.iter().for_each(|(member, _)| key.extend(member));
        }
        (Kind::Null, _) => key.push(Tag::Null as u8),
        (Kind::Bool, _) => key.push(if node.as_bool() == Some(true) { Tag::True } else { Tag::False } as u8),
        (Kind::Number, _) => write_number(node.text(), ignored, key),
        (Kind::String, _) => {
            key.push(Tag::String as u8);
            // UTF-8 has no byte 0xFF, so this leaves 0 free to end the string.
            let text = node.as_str().unwrap_or_default();
            let text = if ignored.case { lowercase(&text).collect() } else { text };
            key.extend(text.bytes().map(|byte| byte + 1));
        }
        (Kind::Object, _) if !node.text().starts_with(EMPTY) => {
            key.push(Tag::Object as u8);
            let _reserved = budget.reserve(node.fields().count())?;
            for (name, value) in sorted_fields(node) {
                write_key(name, ignored, budget, key)?;
                write_key(value, ignored, budget, key)?;
            }
        }
        (Kind::Array | Kind::Object, _) => {
            key.push(Tag::Array as u8);
            node.items().try_for_each(|item| write_key(item, ignored, budget, key))?;
        }
    }
    if matches!(node.kind(), Kind::String | Kind::Array | Kind::Object) {
        key.push(Tag::End as u8);
    }
    Ok(())
}

/// Writes the float's bits seven to a byte, with the lowest bit set while more follow, so small integers stay short.
fn write_number(text: &str, ignored: Ignored, key: &mut Vec<u8>) {
    let number: f64 = text.parse().unwrap_or(0.0);
    let number = if ignored.last_digits && number.abs() < 1e7 { f64::from(number as f32) } else { number };
    let (tag, invert) = if number < 0.0 { (Tag::Negative, 0xFF) } else { (Tag::Positive, 0) };
    key.push(tag as u8);
    let mut bits = number.to_bits() << 1;
    loop {
        let head = (bits >> 56) as u8 & 0xFE;
        bits <<= 7;
        key.push((head | u8::from(bits != 0)) ^ invert);
        if bits == 0 {
            break;
        }
    }
    // Only integers too large for a float need their digits.
    if number.abs() >= 9e15 {
        key.extend(text.bytes().chain([0]).map(|byte| byte ^ invert));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Json;

    #[test]
    fn values_sort_by_kind_and_then_as_people_would() {
        let sorted = r#"[null,false,true,-100000000000000000002,-100000000000000000001,-2.5,-2,-0.1,0,0.1,1,1.5,2,10,
            100000000000000000001,100000000000000000002,"","\u0000","a","a b","b",[],[1],[1,0],[2],{},{"a":1},{"b":0}]"#;
        let sorted = Json::parse(sorted).unwrap();
        let expected: Vec<_> = sorted.node().items().collect();
        let reversed = Json::of(&expected.iter().rev().collect::<Vec<_>>());
        let actual = Sorted::new(reversed.node(), Ignored::default(), &Budget::default()).unwrap();
        assert_eq!(actual.iter().map(|(_, item)| item).collect::<Vec<_>>(), expected);
    }
}
