//! Random colors and faces. PCG's output is fixed across platforms and versions, and everything
//! made from it is computed here, so the results depend on the seed alone.

use std::array;

use cubes_solver::Cube;
use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;

pub(super) struct Random(Pcg32);

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self(Pcg32::seed_from_u64(seed))
    }

    /// From 1 to `max`.
    pub(super) fn next_in_range(&mut self, max: u32) -> u32 {
        ((u64::from(self.0.next_u32()) * u64::from(max)) >> 32) as u32 + 1
    }

    /// A cube with colors from 1 to `color_count`.
    pub(super) fn generate_cube(&mut self, color_count: u32) -> Cube {
        array::from_fn(|_| self.next_in_range(color_count))
    }

    /// A cube whose top face has `bottom_color`, which is then set to that of its bottom face.
    pub(super) fn next_layer(&mut self, color_count: u32, bottom_color: &mut u32) -> Cube {
        let (mut cube, top_face) =
            (self.generate_cube(color_count), self.next_in_range(6) as usize - 1);
        cube[top_face] = *bottom_color;
        *bottom_color = cube[top_face ^ 1];
        cube
    }
}
