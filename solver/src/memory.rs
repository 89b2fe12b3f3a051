//! Memory estimates, for a server that reserves memory before it solves. The algorithm does not
//! depend on this module. Property tests compare each upper bound with the heap.

use fearless_simd::dispatch;

use crate::batch::{BatchSolver, Towers};
use crate::cube::{Color, Cube};
use crate::cube_vec::CubeVec;
use crate::tower::color_table::{self, ColorTable, DIRECT_ENTRIES_PER_CUBE, MAX_DIRECT_LEN};
use crate::tower::links::{self, Block, Links};
use crate::tower::score::Score;
use crate::tower::sparse_links::{self, SparseLinks};
use crate::tower::{HASH_CHUNK_CUBES, MAX_PAIRED_CUBES, TowerBuilder};
use crate::with_cubes;

const LINK_BYTES_PER_CUBE: usize = size_of::<[u32; 6]>();

/// A key, a value and a control byte, in a map that is at most seven eighths full.
const MAP_BYTES_PER_COLOR: usize = size_of::<(u32, u32)>() + 3;

/// How the next cubes belong to cases, which bounds the memory that they can take.
#[derive(Clone, Copy)]
struct CaseBounds {
    /// Whether all the cubes belong to one case, and reach the builder in one call.
    is_single_case: bool,
    /// The maximum number of these cubes in one case.
    max_case_cubes: usize,
    /// These cubes, and the rest of the last case that they belong to.
    pending_cube_count: usize,
}

impl CubeVec {
    /// The bytes that the list holds, including its spare capacity.
    pub fn memory(&self) -> usize {
        with_cubes!(self, cubes => cubes.capacity()) * self.bytes_per_cube()
    }
}

impl Towers {
    /// The bytes that the towers hold.
    pub fn memory(&self) -> usize {
        size_of::<u32>() * (self.heights.capacity() + self.placements.capacity())
    }
}

impl BatchSolver {
    /// The bytes that the solver holds now.
    pub fn memory(&self) -> usize {
        let builder_bytes: usize = self.builders.iter().map(TowerBuilder::memory).sum();
        builder_bytes + size_of::<u32>() * self.case_sizes.capacity()
    }

    /// An upper bound on the bytes held while and after [`feed`](Self::feed) takes `cubes`.
    pub fn memory_with<C: Color>(&self, cubes: &[Cube<C>]) -> usize {
        let [first, second] = &self.builders;
        let bounds = self.compute_case_bounds(cubes.len());
        let mut bytes = self.memory() + first.estimate_growth(cubes, bounds);
        if !bounds.is_single_case && C::as_bytes(cubes).is_some() {
            bytes += second.links.estimate_growth(bounds.max_case_cubes.min(MAX_PAIRED_CUBES));
        }
        bytes
    }

    /// How the open cases divide the next `cube_count` cubes.
    fn compute_case_bounds(&self, cube_count: usize) -> CaseBounds {
        let received_count = self.builder().cube_count();
        let mut case_count = 0;
        let mut max_case_size = 0;
        let mut total_size = 0usize;
        for size in self.open_cases() {
            if total_size >= received_count + cube_count {
                break;
            }
            case_count += 1;
            max_case_size = max_case_size.max(size as usize);
            total_size = total_size.saturating_add(size as usize);
        }
        CaseBounds {
            is_single_case: case_count == 1,
            max_case_cubes: max_case_size.min(cube_count),
            pending_cube_count: total_size.saturating_sub(received_count),
        }
    }
}

impl TowerBuilder {
    /// The bytes that the builder holds now.
    pub fn memory(&self) -> usize {
        self.links.memory() + self.table.memory()
    }

    /// An upper bound on the bytes held while and after `cubes` are added, in any number of cases.
    pub fn memory_with<C: Color>(&self, cubes: &[Cube<C>]) -> usize {
        let bounds = CaseBounds {
            is_single_case: false,
            max_case_cubes: cubes.len(),
            pending_cube_count: cubes.len(),
        };
        self.memory() + self.estimate_growth(cubes, bounds)
    }

    /// The bytes that a case usually needs, if its colors are spread from 0 to `max_color`.
    pub fn typical_memory(cube_count: usize, max_color: u32) -> usize {
        let color_count = (max_color as usize).saturating_add(1);
        let is_pruned = color_count <= links::MAX_PRUNED_COLORS;
        let link_bytes =
            cube_count.saturating_mul(LINK_BYTES_PER_CUBE / if is_pruned { 3 } else { 1 });
        let last_block_bytes = cube_count.min(links::BLOCK_CUBES) * LINK_BYTES_PER_CUBE;

        let max_direct_len = cube_count.saturating_mul(DIRECT_ENTRIES_PER_CUBE).min(MAX_DIRECT_LEN);
        let table_bytes = if color_count <= max_direct_len {
            size_of::<Score>() * color_count.next_power_of_two()
        } else {
            let hashed_count = cube_count.saturating_mul(6).min(color_count);
            (size_of::<Score>() + MAP_BYTES_PER_COLOR).saturating_mul(hashed_count) / 2 * 3
        };
        link_bytes.saturating_add(last_block_bytes).saturating_add(table_bytes)
    }

    fn estimate_growth<C: Color>(&self, cubes: &[Cube<C>], bounds: CaseBounds) -> usize {
        let table_bytes = dispatch!(self.level, _ => self.table.estimate_growth(cubes, bounds));
        self.links.estimate_growth(bounds.max_case_cubes) + table_bytes
    }
}

impl ColorTable {
    fn memory(&self) -> usize {
        size_of::<Score>() * self.entries.capacity()
            + estimate_map_bytes(self.hashed_indexes.capacity())
    }

    /// An upper bound on the bytes that `cubes` add.
    #[inline(always)]
    fn estimate_growth<C: Color>(&self, cubes: &[Cube<C>], bounds: CaseBounds) -> usize {
        let max_color = color_table::find_max_color(cubes);
        if (max_color as usize) < self.direct_len {
            return 0;
        }
        let select_direct_len =
            |max_color| self.select_direct_len(max_color, bounds.pending_cube_count);
        let direct_len = match select_direct_len(max_color) {
            Some(direct_len) if bounds.is_single_case => {
                return size_of::<Score>() * (self.entries.len() - self.direct_len + direct_len);
            }
            Some(direct_len) => direct_len,
            // A case or a chunk that has only lower colors may still add direct entries.
            None => {
                let chunks = cubes.chunks(if bounds.is_single_case { HASH_CHUNK_CUBES } else { 1 });
                let lens = chunks
                    .filter_map(|chunk| select_direct_len(color_table::find_max_color(chunk)));
                lens.max().unwrap_or(0)
            }
        };
        let new_direct_count = direct_len.saturating_sub(self.direct_len);
        let new_hashed_count =
            (6 * bounds.max_case_cubes).min(max_color as usize - self.direct_len + 1);
        let entry_count = self.entries.len() + new_direct_count + new_hashed_count;

        let map = &self.hashed_indexes;
        // The map may be replaced between two cases, and then grows again from zero capacity.
        let map_growth = estimate_doubling_growth(map.capacity(), map.len() + new_hashed_count)
            .max((3 * new_hashed_count).saturating_sub(map.capacity()));
        size_of::<Score>() * estimate_doubling_growth(self.entries.capacity(), entry_count)
            + estimate_map_bytes(map_growth)
            + size_of::<Cube>() * bounds.max_case_cubes.min(HASH_CHUNK_CUBES)
    }
}

impl Links {
    fn memory(&self) -> usize {
        self.full_block_bytes
            + self.full_blocks.capacity() * size_of::<Block>()
            + self.current_block.capacity() * LINK_BYTES_PER_CUBE
    }

    /// An upper bound on the bytes that `added_cube_count` cubes add, if nothing can be pruned.
    fn estimate_growth(&self, added_cube_count: usize) -> usize {
        let cube_count = self.cube_count() + added_cube_count;
        // A vector that grows is held at both its old and its new size for a moment.
        let current_bytes =
            2 * cube_count.min(links::BLOCK_CUBES).next_power_of_two() * LINK_BYTES_PER_CUBE;
        if cube_count <= links::BLOCK_CUBES {
            return if cube_count <= self.current_block.len() { 0 } else { current_bytes };
        }
        let block_bytes = added_cube_count.div_ceil(links::BLOCK_CUBES) * SparseLinks::MAX_BYTES;
        let block_list_bytes = 2 * (cube_count / links::BLOCK_CUBES + 2) * size_of::<Block>();
        let pruning_bytes = links::MAX_SURVIVORS * size_of::<(u32, u32)>();
        current_bytes + block_bytes + block_list_bytes + pruning_bytes
    }
}

impl SparseLinks {
    /// The heap size of a block that keeps every link.
    const MAX_BYTES: usize = links::BLOCK_PLACEMENTS / sparse_links::GROUP_LEN
        * size_of::<(u64, usize)>()
        + (links::BLOCK_PLACEMENTS + sparse_links::VECTOR_LEN) * size_of::<u32>();
}

fn estimate_map_bytes(capacity: usize) -> usize {
    if capacity == 0 { 0 } else { MAP_BYTES_PER_COLOR * capacity + 64 }
}

/// The maximum number of extra elements that a collection holds while it doubles to fit `len`. For
/// a moment, it has both its old storage and its new.
fn estimate_doubling_growth(capacity: usize, len: usize) -> usize {
    if len <= capacity { 0 } else { (2 * capacity + 1).max(3 * len - capacity) }
}
