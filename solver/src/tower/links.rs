//! For each placement, a link to the placement that stands on it.
//!
//! Links are written in blocks. When a block is full, it is pruned to the links that a tower in the
//! color table still reaches, like the survivor paths of a Viterbi decoder. Every later tower is
//! built under one of those towers, so no other link can be needed again. If the table is too large
//! for that, the block keeps the links of the placements that ever entered the table.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;

use super::score::{Score, decode_link};
use super::sparse_links::SparseLinks;
use crate::cube::Layer;

pub(crate) const BLOCK_CUBES: usize = 1 << 12;
pub(crate) const BLOCK_PLACEMENTS: usize = 6 * BLOCK_CUBES;

/// Pruning reads the whole color table, which costs too much when the table is larger than this.
pub(crate) const MAX_PRUNED_COLORS: usize = 1 << 14;

/// With more survivors than this, a pruned block would be larger than a whole one.
pub(crate) const MAX_SURVIVORS: usize = BLOCK_PLACEMENTS / 2;

#[derive(Debug)]
pub(crate) enum Block {
    Sparse(SparseLinks),
    /// Each surviving placement and its link. A link points to the next entry, or to an earlier one.
    Pruned(Box<[(u32, u32)]>),
}

#[derive(Debug, Default)]
pub(crate) struct Links {
    pub(crate) full_blocks: Vec<Block>,
    pub(crate) full_block_bytes: usize,
    /// The block being written. Its entries past the last cube are left over from earlier cubes.
    pub(crate) current_block: Vec<[u32; 6]>,
    cube_count: usize,
}

impl Links {
    pub(crate) fn cube_count(&self) -> usize {
        self.cube_count
    }

    /// Adds between one and `max_count` cubes. Returns their first placement, and the links to fill in.
    #[inline(always)]
    pub(super) fn append_cubes<S: Simd>(
        &mut self,
        simd: S,
        max_count: usize,
        table: &[Score],
    ) -> (u32, &mut [[u32; 6]]) {
        let start = self.cube_count % BLOCK_CUBES;
        if start == 0 && (self.cube_count > 0 || !self.full_blocks.is_empty()) {
            self.start_block(simd, table);
        }
        let end = BLOCK_CUBES.min(start + max_count);
        if self.current_block.len() < end {
            self.grow(end);
        }
        let first_placement = 6 * self.cube_count as u32;
        self.cube_count += end - start;
        (first_placement, &mut self.current_block[start..end])
    }

    #[cold]
    fn grow(&mut self, cube_count: usize) {
        let len = cube_count.next_power_of_two();
        self.current_block.reserve_exact(len - self.current_block.len());
        self.current_block.resize(len, [0; 6]);
    }

    #[cold]
    fn start_block<S: Simd>(&mut self, simd: S, table: &[Score]) {
        if self.cube_count == 0 {
            self.full_blocks = Vec::new();
            self.full_block_bytes = 0;
            return;
        }
        let first_placement = (self.full_blocks.len() * BLOCK_PLACEMENTS) as u32;
        let links = self.current_block.as_flattened();
        let block = match prune(links, first_placement, table) {
            Some(survivors) => Block::Pruned(survivors),
            None => Block::Sparse(simd.vectorize(
                #[inline(always)]
                || SparseLinks::new(simd, links),
            )),
        };
        self.full_block_bytes += match &block {
            Block::Sparse(links) => links.heap_size(),
            Block::Pruned(survivors) => size_of_val(&**survivors),
        };
        self.full_blocks.push(block);
    }

    /// The tower on the placement `base`. The next cube starts a new case.
    #[inline]
    pub(super) fn take_tower(&mut self, base: u32, height: u32) -> LayersUpward<'_> {
        self.cube_count = 0;
        LayersUpward {
            full_blocks: &self.full_blocks,
            block_start: self.full_blocks.len() * BLOCK_PLACEMENTS,
            current_block: self.current_block.as_flattened(),
            block: None,
            next_survivor: 0,
            placement: base,
            height,
        }
    }
}

/// The links of a block that the towers in `table` reach, if that saves memory.
fn prune(links: &[u32], first_placement: u32, table: &[Score]) -> Option<Box<[(u32, u32)]>> {
    if table.len() > MAX_PRUNED_COLORS {
        return None;
    }
    let mut kept_bits = [0u64; BLOCK_PLACEMENTS / 64];
    let mut survivors = Vec::with_capacity(MAX_SURVIVORS);
    for score in table {
        // Each tower is followed upward until it leaves the block or joins one that is already kept.
        let mut placement = score.base_placement();
        while let index = placement.wrapping_sub(first_placement) as usize
            && let (Some(&link), Some(word)) = (links.get(index), kept_bits.get_mut(index / 64))
            && *word >> (index % 64) & 1 == 0
        {
            if survivors.len() == MAX_SURVIVORS {
                return None;
            }
            *word |= 1 << (index % 64);
            survivors.push((placement, link));
            placement = decode_link(link);
        }
    }
    Some(survivors.as_slice().into())
}

/// A tower's layers from the base up. Its `len()` is the tower's height.
#[derive(Clone, Debug)]
pub struct LayersUpward<'a> {
    full_blocks: &'a [Block],
    current_block: &'a [u32],
    /// The full block being read, or `None` for the current one, and its first placement.
    block: Option<&'a Block>,
    block_start: usize,
    /// Where in a pruned block the next placement probably is.
    next_survivor: usize,
    placement: u32,
    height: u32,
}

impl LayersUpward<'_> {
    /// The layers from the top down, which is the order of the judge's output.
    pub fn top_down(self) -> Vec<Layer> {
        let mut layers: Vec<Layer> = self.collect();
        layers.reverse();
        layers
    }

    /// Writes the placements of two towers, each from the top down. Each is from a case of one block.
    ///
    /// Each link load depends on the previous one, so two towers take no longer than one.
    #[inline(always)]
    pub(crate) fn write_pair(mut towers: [Self; 2], mut outputs: [&mut [u32]; 2]) {
        for step in 1..=outputs[0].len().max(outputs[1].len()) {
            for (tower, output) in towers.iter_mut().zip(&mut outputs) {
                // The shorter tower rewrites its top layer, which needs no branch.
                let index = output.len().saturating_sub(step);
                output[index] = tower.placement;
                let above = decode_link(tower.current_block[tower.placement as usize]);
                tower.placement = select_unpredictable(index > 0, above, tower.placement);
            }
        }
    }

    /// The next placement. The caller must not go past the top of the tower.
    #[inline(always)]
    pub(crate) fn next_placement(&mut self) -> u32 {
        let placement = self.placement;
        if (placement as usize) < self.block_start {
            self.enter_block(placement as usize / BLOCK_PLACEMENTS);
        }
        let offset = placement as usize - self.block_start;
        let link = match self.block {
            None => self.current_block[offset],
            Some(Block::Sparse(links)) => links.get(offset),
            Some(Block::Pruned(survivors)) => {
                let candidates = &survivors[..survivors.len().min(self.next_survivor + 1)];
                let index = candidates.iter().rposition(|&(survivor, _)| survivor == placement);
                self.next_survivor = index.expect("every link of a tower survives pruning") + 1;
                survivors[self.next_survivor - 1].1
            }
        };
        self.placement = decode_link(link);
        placement
    }

    #[inline(always)]
    fn enter_block(&mut self, index: usize) {
        let block = &self.full_blocks[index];
        self.block = Some(block);
        self.block_start = index * BLOCK_PLACEMENTS;
        match block {
            Block::Pruned(survivors) => self.next_survivor = survivors.len(),
            // Loading the block in order is faster than a cache miss at every link of a tall tower.
            Block::Sparse(links) if self.height as usize > 64 * self.full_blocks.len() => {
                links.prefetch()
            }
            Block::Sparse(_) => {}
        }
    }
}

impl Iterator for LayersUpward<'_> {
    type Item = Layer;

    #[inline]
    fn next(&mut self) -> Option<Layer> {
        self.height = self.height.checked_sub(1)?;
        Some(Layer::from_placement(self.next_placement()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.height as usize, Some(self.height as usize))
    }
}

impl ExactSizeIterator for LayersUpward<'_> {}
