//! Cutting text to fit an answer.

use std::borrow::Cow;
use std::ops::Range;

/// The bytes that `text` takes as a JSON string, less its quotes.
pub fn json_size(text: &str) -> usize {
    escaped_size(text.as_bytes())
}

/// Has no branch and adds in 16 bits, so that the compiler takes many bytes at once.
fn escaped_size(bytes: &[u8]) -> usize {
    let size = |&byte: &u8| {
        let is_space = (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
        1 + u16::from(is_space | (byte == b'"') | (byte == b'\\')) + 5 * u16::from((byte < b' ') & !is_space)
    };
    bytes.chunks(8192).map(|chunk| usize::from(chunk.iter().map(size).sum::<u16>())).sum()
}

/// Cuts the middle out of `text` until it takes at most `room` bytes as JSON. True if it had to.
pub fn clip(text: &mut String, room: usize) -> bool {
    let Some(gap) = gap(text, room) else { return false };
    text.replace_range(gap, "");
    text.shrink_to_fit();
    true
}

/// As [`clip`], for a value. The cut is marked, or the two ends would read as a value that never was.
pub fn clipped(text: &str, room: usize) -> Cow<'_, str> {
    let mark = Some("[…]").filter(|mark| mark.len() <= room).unwrap_or_default();
    match gap(text, room).and_then(|_| gap(text, room - mark.len())) {
        Some(gap) => [&text[..gap.start], mark, &text[gap.end..]].concat().into(),
        None => text.into(),
    }
}

fn gap(text: &str, room: usize) -> Option<Range<usize>> {
    let (bytes, length) = (text.as_bytes(), text.len());
    if length * 6 <= room || (length <= room && json_size(text) <= room) {
        return None;
    }
    let head = fitting(length, room / 2, |span| escaped_size(&bytes[span]));
    let tail = fitting(length, room / 2, |span| escaped_size(&bytes[length - span.end..length - span.start]));
    Some(text.floor_char_boundary(head)..text.ceil_char_boundary(length - tail))
}

/// How many of `length` bytes fit in `room`. A byte takes six at most, so a sixth of the room can be measured at once.
fn fitting(length: usize, mut room: usize, size_of: impl Fn(Range<usize>) -> usize) -> usize {
    let mut taken = 0;
    while taken < length
        && let end = length.min(taken + (room / 6).max(1))
        && let Some(left) = room.checked_sub(size_of(taken..end))
    {
        (taken, room) = (end, left);
    }
    taken
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::config())]

        #[test]
        fn a_clipped_text_fits_and_wastes_at_most_a_character_at_each_end(
            text in "[a\"\\\\\n\r\t\x01é😀]{0,300}",
            room in 0..600usize,
        ) {
            let size = |text: &str| serde_json::to_string(text).unwrap().len() - 2;
            prop_assert_eq!(json_size(&text), size(&text));
            let kept = size(&clipped(&text, room));
            prop_assert!(kept <= room && kept + 12 > room.min(size(&text)));
        }
    }
}
