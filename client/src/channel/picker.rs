//! Chooses the subchannel for an attempt.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Round robin over the subchannels that share the best rank.
pub(crate) struct Picker {
    pick_count: AtomicUsize,
}

impl Default for Picker {
    /// Clients start at random subchannels, so that short runs do not all use the first.
    fn default() -> Self {
        Self { pick_count: AtomicUsize::new(fastrand::usize(..)) }
    }
}

impl Picker {
    /// Returns the index of one of the lowest `ranks`. A subchannel without a rank is never picked.
    pub(super) fn pick_index<SubchannelRank: Ord>(
        &self,
        ranks: impl Iterator<Item = Option<SubchannelRank>>,
    ) -> Option<usize> {
        let ranks: Vec<_> = ranks.collect();
        let best_rank = ranks.iter().flatten().min()?;
        let indexes = (0..ranks.len()).filter(|&index| ranks[index].as_ref() == Some(best_rank));
        let indexes: Vec<_> = indexes.collect();
        Some(indexes[self.pick_count.fetch_add(1, Ordering::Relaxed) % indexes.len()])
    }
}
