//! A list of links that takes only one bit for each [`NO_LINK`].

use std::hint::black_box;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::score::NO_LINK;

pub(crate) const GROUP_LEN: usize = 64;
pub(crate) const VECTOR_LEN: usize = 16;

#[derive(Debug)]
pub(crate) struct SparseLinks {
    /// For each group of links, a bit for each that is kept, and where the first is in `kept`.
    groups: Vec<(u64, usize)>,
    kept: Vec<u32>,
}

impl SparseLinks {
    /// The number of `links` must be a multiple of 64.
    #[inline(always)]
    pub(super) fn new<S: Simd>(simd: S, links: &[u32]) -> Self {
        let links = links.as_chunks::<GROUP_LEN>().0;
        let mut groups = Vec::with_capacity(links.len());
        let mut count = 0;
        for group in links {
            let mut kept_mask = 0;
            for (index, part) in group.as_chunks().0.iter().enumerate() {
                let part = u32x16::load_array_ref(simd, part);
                kept_mask |= part.simd_ne(NO_LINK).to_bitmask() << (VECTOR_LEN * index);
            }
            groups.push((kept_mask, count));
            count += kept_mask.count_ones() as usize;
        }
        // Each store is a whole vector, so the last needs padding after it.
        let mut kept = vec![NO_LINK; count + VECTOR_LEN];
        let mut len = 0;
        for part in links.as_flattened().as_chunks().0 {
            let part = u32x16::load_array_ref(simd, part);
            let kept_mask = part.simd_ne(NO_LINK);
            part.compress(kept_mask).store_slice(&mut kept[len..][..VECTOR_LEN]);
            len += kept_mask.to_bitmask().count_ones() as usize;
        }
        Self { groups, kept }
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> u32 {
        let (kept_mask, start) = self.groups[index / GROUP_LEN];
        let bit = 1 << (index % GROUP_LEN);
        match kept_mask & bit {
            0 => NO_LINK,
            _ => self.kept[start + (kept_mask & (bit - 1)).count_ones() as usize],
        }
    }

    /// Loads the list into the cache.
    pub(super) fn prefetch(&self) {
        black_box(self.kept.iter().step_by(16).fold(0, |bits, link| bits | link));
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(self.groups.as_slice()) + size_of_val(self.kept.as_slice())
    }
}
