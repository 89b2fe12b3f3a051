//! Cases whose tallest tower is planted where pruning heuristics miss it.
//!
//! In a random case, the tallest tower is spread evenly from the first cube to the last. A solution
//! that looks only at nearby cubes, or only at the best towers so far, therefore finds it. Here the
//! tower has colors of its own, and is only slightly taller than any tower of the other cubes, so
//! all of it must be found:
//!
//! ```text
//! long-gap     T T T . . . . . . . . . . T T T T      T  a cube of the tallest tower
//! clustered    . . . . . . . T T T T T T T . . .      .  a filler
//! dead-ends    T T T T x x x . . . . . . T T T T      x  a filler that also fits under the tower
//! two-towers   t t t t t t t t T T T T T T T T T      t  a cube of another tower
//! ```
//!
//! A filler has one color on every face. The fillers take their colors in turn, which keeps their
//! own towers as low as they can be.

use std::ops::Range;

use cubes_solver::Cube;

use super::random::Random;

/// Where the tallest tower goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TowerPosition {
    LongGap,
    Clustered,
    DeadEnds,
    TwoTowers,
}

pub(super) struct PlantedCase {
    tower_position: TowerPosition,
    /// The cubes of the planted tower. It has the colors from 1 to `tower_color_count`.
    tower: [Range<u32>; 2],
    tower_color_count: u32,
    /// The other cubes have the colors after those.
    other_color_count: u32,
    total_color_count: u32,
    /// All the colors are moved up by this much, so that any color may be in the tower.
    color_offset: u32,
    bottom_color: u32,
    other_bottom_color: u32,
}

impl PlantedCase {
    /// `case_number` counts the cases from 1. The first two put the tower at the two extremes.
    pub(super) fn new(
        tower_position: TowerPosition,
        case_number: u32,
        cube_count: u32,
        color_count: u32,
        random: &mut Random,
    ) -> Self {
        let tower_color_count =
            color_count.div_ceil(if tower_position == TowerPosition::TwoTowers { 2 } else { 10 });
        let other_color_count = (color_count - tower_color_count).max(1);
        let filler_height = cube_count.div_ceil(other_color_count);
        let height = cube_count.min(filler_height + 1);
        let mut pick = |min: u32, max: u32| match case_number {
            1 => min,
            2 => max,
            _ => min + random.next_in_range(max - min + 1) - 1,
        };
        let tower = match tower_position {
            TowerPosition::LongGap => {
                let upper = pick(1, (height - 1).max(1));
                [0..upper, cube_count - (height - upper)..cube_count]
            }
            TowerPosition::Clustered => {
                let start = pick(0, cube_count - height);
                [start..start + height, 0..0]
            }
            // A dead end adds one layer to a tower of fillers, and each half must still beat that.
            TowerPosition::DeadEnds => {
                [0..height + 1, cube_count.saturating_sub(height + 1)..cube_count]
            }
            TowerPosition::TwoTowers if case_number.is_multiple_of(2) => {
                [0..cube_count / 2 + 1, 0..0]
            }
            TowerPosition::TwoTowers => [(cube_count - 1) / 2..cube_count, 0..0],
        };
        Self {
            tower_position,
            tower,
            tower_color_count,
            other_color_count,
            total_color_count: color_count,
            color_offset: random.next_in_range(color_count),
            bottom_color: 1,
            other_bottom_color: 1,
        }
    }

    pub(super) fn generate_cube(&mut self, index: u32, random: &mut Random) -> Cube {
        let filler = self.tower_color_count + index % self.other_color_count + 1;
        let cube = match self.tower_position {
            _ if self.tower.iter().any(|part| part.contains(&index)) => {
                random.next_layer(self.tower_color_count, &mut self.bottom_color)
            }
            TowerPosition::TwoTowers => random
                .next_layer(self.other_color_count, &mut self.other_bottom_color)
                .map(|color| self.tower_color_count + color),
            // Two dead ends of one color would lead back to the tower.
            TowerPosition::DeadEnds if index - self.tower[0].end < self.other_color_count => {
                std::array::from_fn(|face| [self.bottom_color, filler][face % 2])
            }
            _ => [filler; 6],
        };
        let shifted = |color| {
            (u64::from(color) + u64::from(self.color_offset)) % u64::from(self.total_color_count)
        };
        cube.map(|color| shifted(color) as u32 + 1)
    }
}
