//! The inner loop: tries the six placements of each cube, two opposite faces at a time.

use fearless_simd::prelude::*;

use super::score::{Placements, Score, ScorePair};
use crate::cube::{Color, Cube};

/// Places consecutive cubes of one case. Their colors are indexes into `table`.
pub(super) struct Placer<'a, S: Simd> {
    simd: S,
    table: &'a mut [Score],
    base_score: ScorePair<S>,
    best: ScorePair<S>,
    placements: Placements<S>,
}

impl<'a, S: Simd> Placer<'a, S> {
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        table: &'a mut [Score],
        base_score: Score,
        first_placement: u32,
    ) -> Self {
        // Lets the compiler drop the bounds checks when colors are `u8`.
        assert!(table.len() > usize::from(u8::MAX));
        let base_score = ScorePair::new(simd, base_score, base_score);
        let placements = Placements::starting_at(simd, first_placement);
        Self { simd, table, base_score, best: base_score, placements }
    }

    /// Puts `cube` under six towers, and fills in the links to them.
    #[inline(always)]
    pub(super) fn place<C: Color>(&mut self, cube: &Cube<C>, links: &mut [u32; 6]) {
        let indexes: [usize; 6] = std::array::from_fn(|face| cube[face].into() as usize);
        // All six entries are read before any is written. Otherwise a cube could stand on itself.
        let mut above = [self.base_score; 3];
        for (axis, above) in above.iter_mut().enumerate() {
            let (first, second) =
                (self.table[indexes[2 * axis]], self.table[indexes[2 * axis + 1]]);
            *above = ScorePair::new(self.simd, first, second).max(self.base_score);
        }

        let mut taller = above;
        for (axis, taller) in taller.iter_mut().enumerate() {
            *taller = taller.stack_on(&mut self.placements);
            // With one face up, the other is underneath.
            let (first, second) = (indexes[2 * axis + 1], indexes[2 * axis]);
            let old = ScorePair::new(self.simd, self.table[first], self.table[second]);
            let [first_up, second_up] = old.max(*taller).split();
            // If both faces have one color, the first wins the tie-break, so it is written last.
            self.table[second] = second_up;
            self.table[first] = first_up;
            // Only wider colors can make a table that is too large for pruning.
            if size_of::<C>() > 1 {
                above[axis] = above[axis].mask_unimproved(*taller, old);
            }
        }
        *links = ScorePair::extract_links(above);
        self.best = self.best.max(taller[0].max(taller[1]).max(taller[2]));
    }

    /// Places the last `cubes`, and returns the best score of all that were placed.
    #[inline(always)]
    pub(super) fn finish<C: Color>(mut self, cubes: &[Cube<C>], links: &mut [[u32; 6]]) -> Score {
        for (cube, links) in cubes.iter().zip(links) {
            self.place(cube, links);
        }
        let [mut first, second] = self.best.split();
        first.keep_max(second);
        first
    }
}
