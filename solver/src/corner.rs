//! Chef and Cube: a corner whose three faces are one color. Constant time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u32x4};

use crate::cube::{Color, Cube, Face};

/// Where three faces meet, one from each opposite pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Corner {
    // From 1, so that `None` is 0 and an answer becomes a number without a branch.
    FrontLeftTop = 1,
    FrontLeftBottom,
    FrontRightTop,
    FrontRightBottom,
    BackLeftTop,
    BackLeftBottom,
    BackRightTop,
    BackRightBottom,
}

impl Corner {
    /// The corners in the order in which [`find_corner`] prefers them.
    pub const ALL: [Self; 8] = [
        Self::FrontLeftTop,
        Self::FrontLeftBottom,
        Self::FrontRightTop,
        Self::FrontRightBottom,
        Self::BackLeftTop,
        Self::BackLeftBottom,
        Self::BackRightTop,
        Self::BackRightBottom,
    ];

    /// The three faces that meet here.
    pub const fn faces(self) -> [Face; 3] {
        let index = self as usize - 1;
        [Face::ALL[index / 4], Face::ALL[2 + index / 2 % 2], Face::ALL[4 + index % 2]]
    }
}

/// The first corner, in the order of [`Corner::ALL`], whose three faces are one color.
///
/// ```
/// use cubes_solver::{Corner, find_corner};
///
/// assert_eq!(find_corner(&[1, 2, 2, 3, 4, 2]), Some(Corner::BackLeftBottom));
/// // Front and back are opposite, so they never meet.
/// assert_eq!(find_corner(&[1, 1, 1, 2, 3, 4]), None);
/// ```
#[inline(always)]
pub fn find_corner(cube: &Cube) -> Option<Corner> {
    let [front, back, side_faces @ ..] = *cube;
    // All eight comparisons are made, since an early exit is a branch that no CPU can predict.
    let matches = dispatch!(Level::baseline(), simd => {
        let side_faces = u32x4::load_array(simd, side_faces);
        side_faces.simd_eq(front).to_bitmask() | side_faces.simd_eq(back).to_bitmask() << 4
    });
    FIRST_CORNER[matches as usize]
}

/// [`find_corner`] for each of `cubes`.
pub fn find_corners<C: Color>(cubes: &[Cube<C>]) -> Vec<Option<Corner>> {
    let mut corners = Vec::with_capacity(cubes.len());
    if let Some(cubes) = C::as_bytes(cubes) {
        dispatch!(Level::new(), simd => find_in_pairs(simd, cubes.as_flattened(), &mut corners));
    }
    let rest = cubes[corners.len()..].iter();
    corners.extend(rest.map(|cube| find_corner(&std::array::from_fn(|face| cube[face].into()))));
    corners
}

/// Makes the eight comparisons of [`find_corner`] for two cubes at once. It leaves the last few cubes.
#[inline(always)]
fn find_in_pairs<S: Simd>(simd: S, colors: &[u8], corners: &mut Vec<Option<Corner>>) {
    let front_back_indexes = u8x16::from_fn(simd, |lane| (lane / 8 * 6 + lane / 4 % 2) as u8);
    let side_faces = u8x16::from_fn(simd, |lane| (lane / 8 * 6 + 2 + lane % 4) as u8);
    corners.resize(colors.len().saturating_sub(4) / 12 * 2, None);
    for (index, pair) in corners.as_chunks_mut().0.iter_mut().enumerate() {
        let cubes = u8x16::from_slice(simd, &colors[12 * index..][..16]);
        let matches = cubes
            .swizzle_dyn(front_back_indexes)
            .simd_eq(cubes.swizzle_dyn(side_faces))
            .to_bitmask();
        *pair = [FIRST_CORNER[matches as u8 as usize], FIRST_CORNER[(matches >> 8) as u8 as usize]];
    }
}

/// Indexed by which of left, right, top and bottom match the front (low bits) and the back.
const FIRST_CORNER: [Option<Corner>; 256] = {
    let mut table = [None; 256];
    let mut entry = 0;
    while entry < table.len() * Corner::ALL.len() {
        let (matches, corner) = (entry / 8, Corner::ALL[entry % 8]);
        let [first, second, third] = corner.faces();
        let required_mask =
            (1 << (second as usize - 2) | 1 << (third as usize - 2)) << (4 * first as usize);
        if matches & required_mask == required_mask && table[matches].is_none() {
            table[matches] = Some(corner);
        }
        entry += 1;
    }
    table
};
