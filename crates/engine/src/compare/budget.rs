//! Limits on one comparison, which runs in the server on values that a caller chose.

use std::cell::Cell;

use crate::json::{Kind, Node};

/// What may be sorted at once: the lines of a text, or the members of sets and objects that lie within each other.
pub(super) const MAX_MEMBERS: usize = 1 << 20;
/// The largest set or unordered list, as JSON. Its sort keys take up to three times that.
pub(super) const MAX_SORTED_BYTES: usize = 8 << 20;
/// About two seconds, counted in bytes read so that the verdict is the same on any machine.
const MAX_WORK: usize = 1 << 30;
/// What a value costs beside its bytes.
const WORK_PER_VALUE: usize = 32;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TooComplex {
    #[error("a set, an object or an unordered list or text is limited to {MAX_MEMBERS} members")]
    Members,
    #[error("a set or an unordered list is limited to {} MiB as JSON", MAX_SORTED_BYTES >> 20)]
    Bytes,
    #[error("it is too large and too deeply nested")]
    Work,
}

#[derive(Default)]
pub(super) struct Budget {
    work: Cell<usize>,
    members: Cell<usize>,
}

/// Counts members against [`MAX_MEMBERS`] until it is dropped.
pub(super) struct Reservation<'a>(&'a Budget, usize);

impl Budget {
    /// Charges for one pass over `node`.
    pub fn read(&self, node: Node) -> Result<(), TooComplex> {
        self.work.set(self.work.get() + node.text().len() + WORK_PER_VALUE);
        if self.work.get() > MAX_WORK { Err(TooComplex::Work) } else { Ok(()) }
    }

    pub fn reserve(&self, members: usize) -> Result<Reservation<'_>, TooComplex> {
        if self.members.get() + members > MAX_MEMBERS {
            return Err(TooComplex::Members);
        }
        self.members.set(self.members.get() + members);
        Ok(Reservation(self, members))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.members.set(self.0.members.get() - self.1);
    }
}

/// Returns the number of items in `list`, unless it is too large to sort.
pub fn check_sortable(list: Node) -> Result<usize, TooComplex> {
    if list.kind() == Kind::Array && list.text().len() > MAX_SORTED_BYTES {
        return Err(TooComplex::Bytes);
    }
    Some(list.items().count()).filter(|&count| count <= MAX_MEMBERS).ok_or(TooComplex::Members)
}
