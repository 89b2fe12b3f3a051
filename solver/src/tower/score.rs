//! The score of a tower: its height and its base in one number, so that one `max` picks the
//! better of two towers.
//!
//! A *placement* is a cube with one face up, numbered `6 * cube index + face`. The upper 32 bits of
//! a score hold the height. The lower 32 bits hold the placement at the base, inverted. A taller
//! tower therefore scores higher, and among equal heights so does an earlier base, which is the
//! tie-break.
//!
//! # Example
//!
//! ```text
//! tower                          height     !placement
//! height 2, on placement 7       00000002   FFFFFFF8
//! height 2, on placement 9       00000002   FFFFFFF6    lower, because its base is later
//!
//! To put placement 14 under the first tower:
//! fill the lower half with ones  00000002   FFFFFFFF
//! add !14 + 1                  + 00000000   FFFFFFF2
//! height 3, on placement 14      00000003   FFFFFFF1    the carry has raised the height
//! ```
//!
//! The bits are stored as an `f64`. Positive floats sort in the same order as their bits, and every
//! CPU has a SIMD `max` for them, while only AVX-512 has one for `u64`. No float arithmetic is done.
//! Real heights start at [`Score::MIN`], not at 0, because subnormal floats can be slow.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, u32x4, u64x2};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Score(f64);

impl Score {
    pub(super) const MIN: Self = Self(f64::MIN_POSITIVE);

    pub(super) fn height_above(self, base_score: Self) -> u32 {
        ((self.0.to_bits() >> 32) - (base_score.0.to_bits() >> 32)) as u32
    }

    /// Whether the height can grow by `cube_count` and still be a finite float.
    pub(super) fn can_grow_by(self, cube_count: u32) -> bool {
        Self(f64::MAX).height_above(self) >= cube_count
    }

    #[cfg(test)]
    pub(super) fn with_added_height(self, height: u64) -> Self {
        Self(f64::from_bits(self.0.to_bits() + (height << 32)))
    }

    /// The placement at the base of the tower.
    pub(super) fn base_placement(self) -> u32 {
        decode_link(self.0.to_bits() as u32)
    }

    #[inline(always)]
    pub(super) fn keep_max(&mut self, other: Self) {
        self.0 = if other.0 > self.0 { other.0 } else { self.0 };
    }
}

/// In place of the link of a placement that never entered the table. It points to no placement.
pub(super) const NO_LINK: u32 = 0;

/// The placement that a link points to. A link is the lower half of a [`Score`].
#[inline]
pub(super) fn decode_link(link: u32) -> u32 {
    !link
}

/// The scores for two opposite faces.
#[derive(Clone, Copy)]
pub(super) struct ScorePair<S: Simd>(f64x2<S>);

/// The next two placements, in the form that [`ScorePair::stack_on`] adds.
pub(super) struct Placements<S: Simd>(u64x2<S>);

impl<S: Simd> Placements<S> {
    #[inline(always)]
    pub(super) fn starting_at(simd: S, first: u32) -> Self {
        let inverted = u64::from(!first);
        Self(u64x2::load_array(simd, [inverted + 1, inverted]))
    }
}

impl<S: Simd> ScorePair<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, first: Score, second: Score) -> Self {
        Self(f64x2::load_array(simd, [first.0, second.0]))
    }

    #[inline(always)]
    pub(super) fn split(self) -> [Score; 2] {
        let [first, second] = self.0.to_array();
        [Score(first), Score(second)]
    }

    #[inline(always)]
    pub(super) fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    /// These scores where `new` is higher than `old`, and elsewhere scores with [`NO_LINK`].
    #[inline(always)]
    pub(super) fn mask_unimproved(self, new: Self, old: Self) -> Self {
        Self(new.0.simd_gt(old.0).select(self.0, f64x2::splat(self.0.simd, 0.0)))
    }

    /// The scores of these towers when they stand on the next two placements.
    #[inline(always)]
    pub(super) fn stack_on(self, placements: &mut Placements<S>) -> Self {
        let taller = (self.0.bitcast::<u64x2<S>>() | u64::from(u32::MAX)) + placements.0;
        placements.0 -= 2;
        Self(taller.bitcast())
    }

    /// The links to the bases of six towers.
    #[inline(always)]
    pub(super) fn extract_links([first, second, third]: [Self; 3]) -> [u32; 6] {
        let extract_low_halves =
            |a: Self, b: Self| -> u32x4<S> { a.0.bitcast::<u64x2<S>>().narrow(b.0.bitcast()) };
        let ([a, b, c, d], [e, f, ..]) = (
            extract_low_halves(first, second).to_array(),
            extract_low_halves(third, third).to_array(),
        );
        [a, b, c, d, e, f]
    }
}
