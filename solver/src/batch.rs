//! Many cases at a time: batches of cubes in, towers out.

use std::collections::VecDeque;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::cube::{Color, Cube, Layer};
use crate::cube_vec::CubeVec;
use crate::tower::{LayersUpward, MAX_PAIRED_CUBES, TooManyCubes, TowerBuilder};
use crate::with_cubes;

/// The sizes of some cases, and cubes that fill them in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// The number of cubes in each case that starts in this batch.
    pub case_sizes: Vec<u32>,
    /// The cubes. A case may continue in later batches.
    pub cubes: CubeVec,
}

impl Batch {
    /// The indexes of each case's cubes, in a batch of whole cases.
    pub fn case_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.case_sizes.iter().scan(0, |end, &size| {
            *end += size as usize;
            Some(*end - size as usize..*end)
        })
    }
}

/// The towers of consecutive cases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Towers {
    /// The number of layers in each tower.
    pub heights: Vec<u32>,
    /// The layers of all the towers, each tower from the top down. See [`Layer::from_placement`].
    pub placements: Vec<u32>,
}

impl Towers {
    /// The placements of each tower.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = self.placements.as_slice();
        self.heights.iter().map_while(move |&height| rest.split_off(..height as usize))
    }

    /// Each tower as a list of layers, from the top down.
    pub fn layers(&self) -> impl Iterator<Item = Vec<Layer>> {
        self.iter().map(|tower| tower.iter().copied().map(Layer::from_placement).collect())
    }

    /// Removes all the towers, keeping the memory.
    pub fn clear(&mut self) {
        self.heights.clear();
        self.placements.clear();
    }
}

/// Why a [`BatchSolver`] rejected some cubes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    /// There are more cubes than the case sizes add up to.
    #[error("there are more cubes than the case sizes add up to")]
    ExtraCubes,
    /// A case is too large.
    #[error(transparent)]
    TooManyCubes(#[from] TooManyCubes),
}

/// Divides a sequence of cubes into cases, and finds the tallest tower of each.
///
/// ```
/// use cubes_solver::{Batch, BatchSolver, CubeVec, Towers};
///
/// let (mut solver, mut towers) = (BatchSolver::default(), Towers::default());
/// let cubes = CubeVec::U8(vec![[1; 6], [2; 6]]);
///
/// // A case of one cube, and the start of a case of three.
/// solver.solve(&Batch { case_sizes: vec![1, 3], cubes: cubes.clone() }, &mut towers)?;
/// assert_eq!(towers.heights, [1]);
///
/// solver.solve(&Batch { case_sizes: vec![], cubes }, &mut towers)?;
/// assert_eq!(towers.heights, [1, 2]);
/// # Ok::<(), cubes_solver::BatchError>(())
/// ```
#[derive(Debug, Default)]
pub struct BatchSolver {
    /// The cases that are not finished.
    pub(crate) case_sizes: VecDeque<u32>,
    missing_cubes: u64,
    /// The first holds the cubes that the first open case has so far. The second is only for pairs.
    pub(crate) builders: [TowerBuilder; 2],
}

impl BatchSolver {
    /// A solver that uses the SIMD instructions of `level`, for tests.
    #[doc(hidden)]
    pub fn with_level(level: Level) -> Self {
        Self { builders: [level; 2].map(TowerBuilder::with_level), ..Self::default() }
    }

    /// Appends to `towers` the tower of each case that `batch` completes.
    pub fn solve(&mut self, batch: &Batch, towers: &mut Towers) -> Result<(), BatchError> {
        self.announce(&batch.case_sizes);
        with_cubes!(&batch.cubes, cubes => self.feed(cubes, towers))
    }

    /// The first half of [`solve`](Self::solve): adds cases whose cubes are still to come.
    pub fn announce(&mut self, case_sizes: &[u32]) {
        self.missing_cubes += case_sizes.iter().copied().map(u64::from).sum::<u64>();
        self.case_sizes.extend(case_sizes);
    }

    /// The second half of [`solve`](Self::solve): fills the declared cases with `cubes`.
    pub fn feed<C: Color>(
        &mut self,
        cubes: &[Cube<C>],
        towers: &mut Towers,
    ) -> Result<(), BatchError> {
        let missing = self.missing_cubes.checked_sub(cubes.len() as u64);
        self.missing_cubes = missing.ok_or(BatchError::ExtraCubes)?;
        Ok(dispatch!(self.builder().level, simd => self.feed_with(simd, cubes, towers))?)
    }

    #[inline(always)]
    fn feed_with<S: Simd, C: Color>(
        &mut self,
        simd: S,
        mut cubes: &[Cube<C>],
        towers: &mut Towers,
    ) -> Result<(), TooManyCubes> {
        towers.heights.reserve(self.case_sizes.len().min(cubes.len()));
        let mut layer_count = towers.placements.len();
        let mut result = Ok(());
        while let Some(&size) = self.case_sizes.front() {
            if let Some(pair @ [first, second]) = self.next_pair(cubes) {
                TowerBuilder::extend_pair(simd, &mut self.builders, pair);
                cubes = &cubes[first.len() + second.len()..];
                let [a, b] = &mut self.builders;
                let pair = [a.finish(), b.finish()];
                let outputs = add_towers(
                    &[pair[0].len() as u32, pair[1].len() as u32],
                    cubes.len(),
                    towers,
                    &mut layer_count,
                )
                .split_at_mut(pair[0].len());
                LayersUpward::write_pair(pair, outputs.into());
                self.case_sizes.pop_front();
            } else {
                let missing = size as usize - self.builder().cube_count();
                let (chunk, rest) = cubes.split_at(missing.min(cubes.len()));
                cubes = rest;
                result = self.builders[0].extend_with(simd, chunk, missing);
                if chunk.len() < missing || result.is_err() {
                    break;
                }
                let mut upward = self.builders[0].finish();
                let output =
                    add_towers(&[upward.len() as u32], cubes.len(), towers, &mut layer_count);
                for placement in output.iter_mut().rev() {
                    *placement = upward.next_placement();
                }
            }
            self.case_sizes.pop_front();
        }
        towers.placements.truncate(layer_count);
        result
    }

    /// The next two cases, if `cubes` holds all of both and [`TowerBuilder::extend_pair`] takes them.
    #[inline(always)]
    fn next_pair<'a, C: Color>(&self, cubes: &'a [Cube<C>]) -> Option<[&'a [Cube<u8>]; 2]> {
        let mut cubes = C::as_bytes(cubes).filter(|_| self.builder().cube_count() == 0)?;
        let mut take_case = |index| {
            let size = *self.case_sizes.get(index)? as usize;
            cubes.split_off(..size).filter(|_| (1..=MAX_PAIRED_CUBES).contains(&size))
        };
        Some([take_case(0)?, take_case(1)?])
    }

    /// The sizes of the cases that are declared and not finished, in order.
    pub fn open_cases(&self) -> impl ExactSizeIterator<Item = u32> {
        self.case_sizes.iter().copied()
    }

    /// The number of cubes that those cases still need.
    pub fn missing_cubes(&self) -> u64 {
        self.missing_cubes
    }

    /// The builder, which holds the first open case.
    pub fn builder(&self) -> &TowerBuilder {
        &self.builders[0]
    }

    /// Keeps the table that colors index directly from growing past `bytes`. Higher colors go
    /// through a hash map, which is slower, but whose size follows the case and not its colors.
    pub fn limit_direct_table(&mut self, bytes: usize) {
        self.builders[0].limit_direct_table(bytes);
    }

    /// Frees the memory retained from finished cases. It does nothing in the middle of a case.
    pub fn shrink_to_fit(&mut self) {
        if self.builder().cube_count() == 0 {
            self.builders.iter_mut().for_each(TowerBuilder::reset);
            self.case_sizes.shrink_to(2 * self.case_sizes.len());
        }
    }
}

/// Adds towers of `heights` after the first `layer_count` placements, and returns theirs to fill in.
#[inline(always)]
fn add_towers<'a>(
    heights: &[u32],
    remaining_cube_count: usize,
    towers: &'a mut Towers,
    layer_count: &mut usize,
) -> &'a mut [u32] {
    let start = *layer_count;
    *layer_count += heights.iter().sum::<u32>() as usize;
    towers.heights.extend_from_slice(heights);
    if towers.placements.len() < *layer_count {
        // Each remaining cube adds at most one layer, so this allocates once for all of them.
        towers.placements.reserve(*layer_count + remaining_cube_count - towers.placements.len());
        // Resizing for each small tower would take longer than finding it.
        towers.placements.resize(*layer_count + remaining_cube_count.min(1024), 0);
    }
    &mut towers.placements[start..*layer_count]
}
