//! For each color, the score of the tallest tower so far with that color underneath.
//!
//! Small colors index the table directly, and the rest go through a hash map. The table's size
//! therefore follows the number of cubes, not the values of the colors.

use std::{iter, mem};

use foldhash::HashMap;

use super::score::Score;
use crate::cube::{Color, Cube};

/// One-byte colors always index the table directly.
const MIN_DIRECT_LEN: usize = 1 << 8;
pub(crate) const MAX_DIRECT_LEN: usize = 1 << 22;

/// Initializing this many entries costs about as much as hashing the six colors of one cube.
pub(crate) const DIRECT_ENTRIES_PER_CUBE: usize = 96;

#[derive(Debug)]
pub(crate) struct ColorTable {
    /// One entry for each color below `direct_len`, then one for each hashed color.
    pub(crate) entries: Vec<Score>,
    pub(crate) direct_len: usize,
    pub(crate) max_direct_len: usize,
    /// The index of each hashed color. The hasher has a random seed, so no input can be prepared
    /// to collide.
    pub(crate) hashed_indexes: HashMap<u32, u32>,
    /// The cubes that the cost of the direct entries is amortized over: those of all finished
    /// cases, and those of the current case that have arrived.
    pub(crate) amortized_cube_count: usize,
}

impl Default for ColorTable {
    fn default() -> Self {
        Self {
            entries: vec![Score::MIN; MIN_DIRECT_LEN],
            direct_len: MIN_DIRECT_LEN,
            max_direct_len: MAX_DIRECT_LEN,
            hashed_indexes: HashMap::default(),
            amortized_cube_count: 0,
        }
    }
}

impl ColorTable {
    pub(super) fn get(&self, color: u32) -> Option<Score> {
        let is_direct = (color as usize) < self.direct_len;
        let index = if is_direct { color } else { *self.hashed_indexes.get(&color)? };
        Some(self.entries[index as usize])
    }

    /// Returns whether all colors of `cubes` index the table directly, after growing the table if
    /// that is cheaper than hashing. `pending_cube_count` includes `cubes` and the rest of their case.
    #[inline(always)]
    pub(super) fn try_index_directly<C: Color>(
        &mut self,
        cubes: &[Cube<C>],
        pending_cube_count: usize,
    ) -> bool {
        let max_color = find_max_color(cubes);
        if (max_color as usize) < self.direct_len {
            return true;
        }
        let direct_len = self.select_direct_len(max_color, pending_cube_count);
        direct_len.map(|direct_len| self.grow_direct(direct_len)).is_some()
    }

    /// The number of direct entries that covers `max_color`, unless hashing is cheaper.
    pub(crate) fn select_direct_len(
        &self,
        max_color: u32,
        pending_cube_count: usize,
    ) -> Option<usize> {
        let min_len = (max_color as usize).checked_add(1)?;
        let len = min_len.checked_next_power_of_two()?.min(self.max_direct_len);
        let cube_count = self.amortized_cube_count.saturating_add(pending_cube_count);
        (len >= min_len && len <= cube_count.saturating_mul(DIRECT_ENTRIES_PER_CUBE)).then_some(len)
    }

    /// Hashed colors below `direct_len` move to their direct entries. They stay in the map, unused,
    /// because removing them would make its capacity understate its memory.
    #[cold]
    fn grow_direct(&mut self, direct_len: usize) {
        let old_len = mem::replace(&mut self.direct_len, direct_len);
        let added_count = direct_len - old_len;
        self.entries.reserve_exact(added_count);
        self.entries.splice(old_len..old_len, iter::repeat_n(Score::MIN, added_count));
        for (&color, index) in &mut self.hashed_indexes {
            *index += added_count as u32;
            if (old_len..direct_len).contains(&(color as usize)) {
                self.entries.swap(color as usize, *index as usize);
            }
        }
    }

    /// The indexes of a cube's colors in the table.
    pub(super) fn hash_colors<C: Color>(&mut self, cube: &Cube<C>) -> Cube {
        cube.map(Into::into).map(|color: u32| {
            if (color as usize) < self.direct_len {
                return color;
            }
            *self.hashed_indexes.entry(color).or_insert_with(|| {
                self.entries.push(Score::MIN);
                (self.entries.len() - 1) as u32
            })
        })
    }

    /// Removes the hashed colors, which the next case may never use.
    #[inline]
    pub(super) fn end_case(&mut self) {
        if self.entries.len() > self.direct_len {
            self.clear_hashed();
        }
    }

    #[inline(never)]
    fn clear_hashed(&mut self) {
        self.entries.truncate(self.direct_len);
        // Clearing takes time proportional to the capacity, so a large map must not be kept.
        if self.hashed_indexes.capacity() > 8 * self.hashed_indexes.len() {
            self.hashed_indexes = HashMap::default();
        }
        self.hashed_indexes.clear();
    }
}

/// The highest color of `cubes`. Bytes always index the table directly, so they are not read.
#[inline(always)]
pub(crate) fn find_max_color<C: Color>(cubes: &[Cube<C>]) -> u32 {
    if size_of::<C>() == 1 {
        return u8::MAX.into();
    }
    cubes.as_flattened().iter().copied().fold(C::default(), C::max).into()
}
