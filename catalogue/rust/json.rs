//! Reads the engine's own JSON, which is well formed, has no white space, and escapes nothing above U+001F.

use std::iter::Peekable;
use std::str::Chars;

pub enum Json {
    /// A number, `true`, `false` or `null`, as it is written.
    Word(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

type Reader<'a> = Peekable<Chars<'a>>;

impl Json {
    pub(crate) fn parse(text: &str) -> Self {
        value(&mut text.chars().peekable())
    }
}

fn value(reader: &mut Reader) -> Json {
    match reader.peek() {
        Some('"') => Json::Text(text(reader)),
        Some('[') => Json::Array(members(reader, value)),
        Some('{') => Json::Object(members(reader, |reader| (text(reader), (reader.next(), value(reader)).1))),
        _ => Json::Word(std::iter::from_fn(|| reader.next_if(|c| !",]}".contains(*c))).collect()),
    }
}

fn members<T>(reader: &mut Reader, member: impl Fn(&mut Reader) -> T) -> Vec<T> {
    let mut members = Vec::new();
    while matches!(reader.next(), Some('[' | '{' | ',')) {
        if !matches!(reader.peek(), Some(']' | '}')) {
            members.push(member(reader));
        }
    }
    members
}

fn text(reader: &mut Reader) -> String {
    reader.next();
    let character = || match reader.next()? {
        '"' => None,
        '\\' => match reader.next()? {
            'u' => u8::from_str_radix(&reader.take(4).collect::<String>(), 16).ok().map(char::from),
            named => Some("bfnrt".find(named).map_or(named, |index| b"\x08\x0c\n\r\t"[index].into())),
        },
        plain => Some(plain),
    };
    std::iter::from_fn(character).collect()
}

pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '\0'..='\x1f' | '"' | '\\' => quoted += &format!("\\u{:04x}", c as u32),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
