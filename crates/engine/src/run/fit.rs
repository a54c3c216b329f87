//! Cutting text to fit an answer.

pub(super) fn json_size(text: &str) -> usize {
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
pub(crate) fn clip(text: &mut String, room: usize) -> bool {
    if text.len() * 6 <= room || json_size(text) <= room {
        return false;
    }
    let fitting = |bytes: &mut dyn Iterator<Item = u8>| {
        bytes.scan(room / 2, |left, byte| left.checked_sub(json_size_of_byte(byte)).map(|rest| *left = rest)).count()
    };
    let (head, tail) = (fitting(&mut text.bytes()), fitting(&mut text.bytes().rev()));
    text.replace_range(text.floor_char_boundary(head)..text.ceil_char_boundary(text.len() - tail), "");
    true
}
