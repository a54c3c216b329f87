//! Results as callers see them, with each set as a sorted array.

use super::budget::{Budget, TooComplex};
use super::sort::{EMPTY, Ignored, SET, Sorted, set_members};
use crate::error::quoted;
use crate::json::{Json, Kind, Node};

/// More than [`quoted`] keeps.
const SHOWN_BYTES: usize = 512;

pub fn plain(value: &Json) -> Result<Json, TooComplex> {
    if !has_markers(value.node()) {
        return Ok(value.clone());
    }
    let mut writer = Writer { out: String::new(), wanted: usize::MAX, budget: Budget::default() };
    writer.write(value.node())?;
    Json::parse(&writer.out).map_err(|_| TooComplex::Work)
}

/// The start of a value, for a message.
pub fn shown(value: Node) -> String {
    let mut writer = Writer { out: String::new(), wanted: SHOWN_BYTES, budget: Budget::default() };
    if writer.write(value).is_ok() { quoted(&writer.out) } else { "a large set".into() }
}

pub fn has_markers(node: Node) -> bool {
    [SET, EMPTY].iter().any(|marker| memchr::memmem::find(node.text().as_bytes(), marker.as_bytes()).is_some())
}

struct Writer {
    out: String,
    /// Writing stops once `out` is this long.
    wanted: usize,
    budget: Budget,
}

impl Writer {
    fn write(&mut self, node: Node) -> Result<(), TooComplex> {
        self.budget.read(node)?;
        match node.kind() {
            Kind::Object if node.text().starts_with(EMPTY) => self.out.push_str("[]"),
            Kind::Object if let Some(list) = set_members(node) => {
                let sorted = Sorted::new(list, Ignored::default(), &self.budget)?;
                self.write_all("[", sorted.iter().map(|(_, member)| (None, member)), "]")?;
            }
            Kind::Object => self.write_all("{", node.fields().map(|(key, value)| (Some(key), value)), "}")?,
            Kind::Array => self.write_all("[", node.items().map(|item| (None, item)), "]")?,
            _ => self.out.push_str(&node.text()[..node.text().ceil_char_boundary(self.wanted)]),
        }
        Ok(())
    }

    fn write_all<'a>(
        &mut self,
        open: &str,
        members: impl Iterator<Item = (Option<Node<'a>>, Node<'a>)>,
        close: &str,
    ) -> Result<(), TooComplex> {
        self.out.push_str(open);
        for (index, (key, value)) in members.enumerate() {
            if self.out.len() >= self.wanted {
                break;
            }
            self.out.push_str(if index > 0 { "," } else { "" });
            if let Some(key) = key {
                self.write(key)?;
                self.out.push(':');
            }
            self.write(value)?;
        }
        self.out.push_str(close);
        Ok(())
    }
}
