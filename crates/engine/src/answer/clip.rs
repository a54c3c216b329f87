//! Cutting text to fit an answer.

use std::borrow::Cow;

/// The bytes that `text` takes as a JSON string, less its quotes.
pub fn json_size(text: &str) -> usize {
    text.bytes().map(json_size_of_byte).sum()
}

fn json_size_of_byte(byte: u8) -> usize {
    match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        ..b' ' => 6,
        _ => 1,
    }
}

/// Cuts the middle out of `text` until it takes at most `room` bytes as JSON. True if it had to.
pub fn clip(text: &mut String, room: usize) -> bool {
    let Some(gap) = gap(text, room) else { return false };
    text.replace_range(gap, "");
    text.shrink_to_fit();
    true
}

/// As [`clip`], for borrowed text.
pub fn clipped(text: &str, room: usize) -> Cow<'_, str> {
    gap(text, room).map_or(text.into(), |gap| [&text[..gap.start], &text[gap.end..]].concat().into())
}

fn gap(text: &str, room: usize) -> Option<std::ops::Range<usize>> {
    if text.len() * 6 <= room || (text.len() <= room && json_size(text) <= room) {
        return None;
    }
    let fitting = |bytes: &mut dyn Iterator<Item = u8>| {
        bytes.scan(room / 2, |left, byte| left.checked_sub(json_size_of_byte(byte)).map(|rest| *left = rest)).count()
    };
    let (head, tail) = (fitting(&mut text.bytes()), fitting(&mut text.bytes().rev()));
    Some(text.floor_char_boundary(head)..text.ceil_char_boundary(text.len() - tail))
}
