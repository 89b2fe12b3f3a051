//! Restores the order of items that finish out of order.

use std::collections::BTreeMap;

pub(super) struct ReorderBuffer<T> {
    finished: BTreeMap<u64, T>,
    issued_count: u64,
    popped_count: u64,
}

impl<T> ReorderBuffer<T> {
    pub(super) fn new() -> Self {
        Self { finished: BTreeMap::new(), issued_count: 0, popped_count: 0 }
    }

    /// Returns the sequence number of a new item, which must later be [inserted](Self::insert).
    pub(super) fn issue_sequence_number(&mut self) -> u64 {
        self.issued_count += 1;
        self.issued_count - 1
    }

    pub(super) fn insert(&mut self, sequence_number: u64, item: T) {
        self.finished.insert(sequence_number, item);
    }

    /// The number of items that were issued and not yet popped.
    pub(super) fn outstanding_count(&self) -> usize {
        (self.issued_count - self.popped_count) as usize
    }

    pub(super) fn has_next(&self) -> bool {
        self.finished.contains_key(&self.popped_count)
    }

    pub(super) fn pop_next(&mut self) -> Option<T> {
        let item = self.finished.remove(&self.popped_count)?;
        self.popped_count += 1;
        Some(item)
    }
}
