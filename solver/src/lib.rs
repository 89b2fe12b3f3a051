#![doc = include_str!("../README.md")]

mod batch;
mod check;
mod corner;
mod cube;
mod cube_vec;
mod memory;
mod tower;

pub use batch::{Batch, BatchError, BatchSolver, Towers};
pub use check::{IllegalLayer, TooShort, TowerCheck, WrongTower, check_tower};
pub use corner::{Corner, find_corner, find_corners};
pub use cube::{Color, Cube, Face, Layer};
pub use cube_vec::CubeVec;
use fearless_simd::Level;
pub use tower::{LayersUpward, MAX_CUBES, TooManyCubes, TowerBuilder, tallest_tower};

/// Every SIMD level that this CPU supports, for tests.
#[doc(hidden)]
pub fn list_simd_levels() -> impl Iterator<Item = Level> {
    let best = Level::new();
    let intermediate_levels = cfg_select! {
        target_arch = "x86_64" => [
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx512().and(best.as_avx2()).map(Level::Avx2),
        ],
        _ => [None],
    };
    [Level::baseline(), best].into_iter().chain(intermediate_levels.into_iter().flatten())
}
