use std::borrow::Cow;

/// One value within valid JSON that has no white space. Finding its items takes time in proportion to its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node<'a>(pub(super) &'a str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Node<'a> {
    pub const EMPTY_ARRAY: Self = Self("[]");
    pub const EMPTY_OBJECT: Self = Self("{}");

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes()[0] {
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            b'"' => Kind::String,
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            _ => Kind::Number,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if content.contains('\\') { serde_json::from_str(self.0).ok().map(Cow::Owned) } else { Some(content.into()) }
    }

    /// Empty unless this is an array.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array)
    }

    /// Keys and values, in order. Empty unless this is an object.
    pub fn fields(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    /// Of a repeated key, the last value counts.
    pub fn get(self, key: &str) -> Option<Self> {
        self.fields().filter(|(name, _)| name.as_str().is_some_and(|name| name == key)).last().map(|(_, value)| value)
    }

    /// How deeply arrays nest directly in arrays.
    pub fn array_depth(self) -> usize {
        let (mut rest, mut depth, mut deepest) = (self.0, 0, 0);
        while let Some(first) = rest.bytes().next() {
            depth = depth + usize::from(first == b'[') - usize::from(first == b']');
            deepest = deepest.max(depth);
            rest = &rest[if b"[],".contains(&first) { 1 } else { value_length(rest.as_bytes()) }..];
        }
        deepest
    }

    fn children(self, kind: Kind) -> impl Iterator<Item = Self> {
        let mut rest = if self.kind() == kind { &self.0[1..] } else { "" };
        std::iter::from_fn(move || {
            let length = (rest.len() > 1).then(|| value_length(rest.as_bytes()))?;
            let child = Self(&rest[..length]);
            rest = &rest[length + 1..];
            Some(child)
        })
    }
}

/// The length of the value that `text` starts with.
fn value_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0);
    while let Some(byte) = text.get(at) {
        match byte {
            b',' | b':' | b']' | b'}' if depth == 0 => break,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'"' => at += string_length(&text[at..]) - 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// The length of the JSON string that `text` starts with, quotes included; all of `text` if it never ends.
pub fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + offset] == b'"' {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}
