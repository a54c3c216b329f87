//! Parses JSON that a buyer, a facilitator or a node wrote.
//!
//! `serde_json::Value` treats an object with the key [`RAW_VALUE_KEY`] as a string of JSON to parse afresh, with a new
//! depth limit, so a few kilobytes can overflow the stack. A first pass refuses that key, and bounds the memory too.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";
/// A value takes about 100 bytes once parsed. This is enough for a receipt with thousands of logs.
const MAX_VALUES: usize = 100_000;

pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
    Check { values: &Cell::new(0) }.deserialize(&mut serde_json::Deserializer::from_slice(text))?;
    serde_json::from_slice(text)
}

/// Walks a document and keeps none of it.
#[derive(Clone, Copy)]
struct Check<'a> {
    values: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Check<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.values.replace(self.values.get() + 1) == MAX_VALUES {
            return Err(Error::custom(format_args!("more than {MAX_VALUES} values")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Check<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == RAW_VALUE_KEY {
                return Err(Error::custom("a reserved key"));
            }
            map.next_value_seed(self)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_json_parses_as_it_always_does() {
        let text = r#"{"a": [1, -1, 0.10, 1e400, 123456789012345678901234567890, "é\n", true, null, {}], "$b": []}"#;
        assert_eq!(parse(text.as_bytes()).unwrap(), text.parse::<Value>().unwrap());
    }

    #[test]
    fn a_document_that_would_cost_too_much_is_refused() {
        for (text, fault) in [
            (format!(r#"{{"{RAW_VALUE_KEY}": "1"}}"#), "reserved key"),
            (r#"[{"a": {"\u0024serde_json::private::RawValu\u0065": "1"}}]"#.into(), "reserved key"),
            ("[".repeat(200), "recursion limit"),
            (format!("[{}0]", "0,".repeat(MAX_VALUES)), "values"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }
}
