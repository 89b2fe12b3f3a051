//! Tower of Cubes: the tallest stack, by dynamic programming in linear time.
//!
//! For each color, a table keeps the tallest tower so far with that color underneath. A new cube
//! is the heaviest yet, so it can only go at the bottom. Each of its six placements goes under the
//! tower for its top color, and keeps a link to that tower. Following the links from the best base
//! gives the answer.

pub(crate) mod color_table;
pub(crate) mod links;
mod placer;
pub(crate) mod score;
pub(crate) mod sparse_links;

use std::hint::black_box;

use color_table::ColorTable;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
pub use links::LayersUpward;
use links::Links;
use placer::Placer;
use score::Score;

use crate::cube::{Color, Cube, Layer};

/// The maximum number of cubes in a case. It keeps the number of every placement within a `u32`.
pub const MAX_CUBES: u32 = 700_000_000;

/// The links of a case of this size are all in one block.
pub(crate) const MAX_PAIRED_CUBES: usize = links::BLOCK_CUBES;

/// Colors are hashed for this many cubes at a time, so that the lookups overlap in the CPU.
pub(crate) const HASH_CHUNK_CUBES: usize = 1024;

/// A table with more entries is prefetched, [`PREFETCH_CHUNK_CUBES`] cubes at a time.
const MAX_ENTRIES_WITHOUT_PREFETCH: usize = 1 << 16;
const PREFETCH_CHUNK_CUBES: usize = 64;

/// More than [`MAX_CUBES`] cubes were given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a tower is chosen from at most {MAX_CUBES} cubes")]
pub struct TooManyCubes;

/// The tallest tower of `cubes`, from the top down. The cubes come lightest first.
///
/// Among the tallest towers, this is the one with the lowest-numbered base cube, then the first
/// top face in the order of [`Face::ALL`](crate::Face::ALL), then likewise for each cube upward.
pub fn tallest_tower(cubes: &[Cube]) -> Result<Vec<Layer>, TooManyCubes> {
    let mut builder = TowerBuilder::new();
    builder.extend(cubes)?;
    Ok(builder.finish().top_down())
}

/// Finds the same tower as [`tallest_tower`] from cubes that arrive in chunks.
///
/// The cubes are not kept. One builder can serve case after case, reusing its memory.
///
/// ```
/// use cubes_solver::TowerBuilder;
///
/// let mut builder = TowerBuilder::new();
/// builder.extend::<u8>(&[[1; 6], [2; 6]])?;
/// builder.extend::<u32>(&[[1; 6]])?;
/// let base_first: Vec<u32> = builder.finish().map(|layer| layer.cube_number).collect();
/// assert_eq!(base_first, [3, 1]);
/// # Ok::<(), cubes_solver::TooManyCubes>(())
/// ```
#[derive(Debug)]
pub struct TowerBuilder {
    pub(crate) level: Level,
    pub(crate) table: ColorTable,
    pub(crate) links: Links,
    /// The score that counts as height 0. It is the best score of the previous case, so older
    /// entries in the table count as empty, and the table never needs clearing.
    base_score: Score,
    best_score: Score,
}

impl Default for TowerBuilder {
    fn default() -> Self {
        Self::with_level(Level::new())
    }
}

impl TowerBuilder {
    /// A builder with no cubes.
    pub fn new() -> Self {
        Self::default()
    }

    /// A builder that uses the SIMD instructions of `level`, for tests.
    #[doc(hidden)]
    pub fn with_level(level: Level) -> Self {
        Self {
            level,
            table: ColorTable::default(),
            links: Links::default(),
            base_score: Score::MIN,
            best_score: Score::MIN,
        }
    }

    /// Adds `cubes`, lightest first, all heavier than those before. Each takes constant time.
    pub fn extend<C: Color>(&mut self, cubes: &[Cube<C>]) -> Result<(), TooManyCubes> {
        dispatch!(self.level, simd => self.extend_with(simd, cubes, cubes.len()))
    }

    /// `pending_cube_count` is the number of `cubes`, plus those that are known to follow in their
    /// case.
    #[inline(always)]
    pub(crate) fn extend_with<S: Simd, C: Color>(
        &mut self,
        simd: S,
        cubes: &[Cube<C>],
        pending_cube_count: usize,
    ) -> Result<(), TooManyCubes> {
        if cubes.len() > MAX_CUBES as usize - self.cube_count() {
            return Err(TooManyCubes);
        }
        if self.table.try_index_directly(cubes, pending_cube_count) {
            self.place(simd, cubes);
        } else {
            self.place_hashed(cubes, pending_cube_count);
        }
        self.table.amortized_cube_count =
            self.table.amortized_cube_count.saturating_add(cubes.len());
        Ok(())
    }

    /// Adds a case of 1 to [`MAX_PAIRED_CUBES`] cubes to each of two empty builders.
    ///
    /// With few colors, each cube waits for the entries that the cube before it wrote. Taking the
    /// two cases alternately gives the CPU other work for that time.
    #[inline(always)]
    pub(crate) fn extend_pair<S: Simd>(
        simd: S,
        [a, b]: &mut [Self; 2],
        [a_cubes, b_cubes]: [&[Cube<u8>]; 2],
    ) {
        let a_table = a.table.entries.as_mut_slice();
        let b_table = b.table.entries.as_mut_slice();
        let (_, a_links) = a.links.append_cubes(simd, a_cubes.len(), a_table);
        let (_, b_links) = b.links.append_cubes(simd, b_cubes.len(), b_table);
        let mut a_placer = Placer::new(simd, a_table, a.base_score, 0);
        let mut b_placer = Placer::new(simd, b_table, b.base_score, 0);
        let common_len = a_cubes.len().min(b_cubes.len());
        for index in 0..common_len {
            a_placer.place(&a_cubes[index], &mut a_links[index]);
            b_placer.place(&b_cubes[index], &mut b_links[index]);
        }
        a.best_score = a_placer.finish(&a_cubes[common_len..], &mut a_links[common_len..]);
        b.best_score = b_placer.finish(&b_cubes[common_len..], &mut b_links[common_len..]);
    }

    /// The number of cubes added since the last [`finish`](Self::finish).
    #[inline]
    pub fn cube_count(&self) -> usize {
        self.links.cube_count()
    }

    /// The height of the tallest tower of the cubes so far.
    #[inline]
    pub fn height(&self) -> usize {
        self.best_score.height_above(self.base_score) as usize
    }

    /// The height of the tallest tower so far that has `color` underneath.
    pub fn height_on(&self, color: u32) -> usize {
        let score = self.table.get(color).filter(|&score| score > self.base_score);
        score.map_or(0, |score| score.height_above(self.base_score) as usize)
    }

    /// The tallest tower of the cubes so far, **from its base up**. The next cube starts a new case.
    #[inline(always)]
    pub fn finish(&mut self) -> LayersUpward<'_> {
        let base = self.best_score.base_placement();
        let height = self.height() as u32;
        self.table.end_case();
        if !self.best_score.can_grow_by(MAX_CUBES) {
            self.reset_scores();
        }
        self.base_score = self.best_score;
        self.links.take_tower(base, height)
    }

    pub(crate) fn limit_direct_table(&mut self, bytes: usize) {
        self.table.max_direct_len = (bytes / size_of::<Score>()).min(color_table::MAX_DIRECT_LEN);
    }

    /// Frees the memory of finished cases, and keeps the settings.
    pub(crate) fn reset(&mut self) {
        let max_direct_len = self.table.max_direct_len;
        *self = Self::with_level(self.level);
        self.table.max_direct_len = max_direct_len;
    }

    #[cold]
    fn reset_scores(&mut self) {
        self.table.entries.fill(Score::MIN);
        self.best_score = Score::MIN;
    }

    /// Each chunk may grow the table, so that a few high colors do not make all the others hashed.
    #[inline(never)]
    fn place_hashed<C: Color>(&mut self, cubes: &[Cube<C>], pending_cube_count: usize) {
        for chunk in cubes.chunks(HASH_CHUNK_CUBES) {
            if chunk.len() < cubes.len() {
                dispatch!(self.level, _ => self.table.try_index_directly(chunk, pending_cube_count));
            }
            let indexes: Vec<Cube> =
                chunk.iter().map(|cube| self.table.hash_colors(cube)).collect();
            dispatch!(self.level, simd => self.place(simd, &indexes));
        }
    }

    /// Tries the six placements of each cube, whose colors are indexes into the table.
    #[inline(always)]
    fn place<S: Simd, C: Color>(&mut self, simd: S, mut cubes: &[Cube<C>]) {
        let table = self.table.entries.as_mut_slice();
        while !cubes.is_empty() {
            let is_cached = size_of::<C>() == 1 || table.len() <= MAX_ENTRIES_WITHOUT_PREFETCH;
            let max_count =
                if is_cached { cubes.len() } else { cubes.len().min(PREFETCH_CHUNK_CUBES) };
            let (first_placement, links) = self.links.append_cubes(simd, max_count, table);
            let (chunk, rest) = cubes.split_at(links.len());
            cubes = rest;
            if !is_cached {
                // A loop that only reads has more cache misses in flight than the inner loop can.
                let entries =
                    chunk.as_flattened().iter().map(|&index| table[index.into() as usize]);
                black_box(entries.fold(0, |bits, entry| bits ^ entry.base_placement()));
            }
            let placer = Placer::new(simd, table, self.base_score, first_placement);
            self.best_score.keep_max(placer.finish(chunk, links));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A builder gets here after more than a billion layers.
    #[test]
    fn resets_scores_before_heights_overflow() {
        let high = Score::MIN.with_added_height(2_000_000_000);
        let mut builder =
            TowerBuilder { base_score: high, best_score: high, ..TowerBuilder::new() };
        for _ in 0..2 {
            builder.extend::<u8>(&[[1; 6], [2; 6], [1; 6]]).expect("three cubes");
            assert!(builder.finish().map(|layer| layer.cube_number).eq([3, 1]));
            assert!(builder.base_score.can_grow_by(MAX_CUBES));
        }
    }
}
