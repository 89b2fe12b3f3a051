//! A list of cubes that uses as few bytes for each color as it can.

use std::ops::Range;

use crate::cube::{Color, Cube};

/// A list of cubes. It starts with one byte a color, and widens when a larger color is added.
///
/// ```
/// use cubes_solver::CubeVec;
///
/// let mut cubes = CubeVec::default();
/// cubes.extend::<u32>(&[[300; 6], [7; 6]]);
/// assert!(matches!(cubes, CubeVec::U16(_)));
/// assert_eq!(cubes.split_off(1), CubeVec::U8(vec![[7; 6]]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is named for its color type")]
pub enum CubeVec {
    U8(Vec<Cube<u8>>),
    U16(Vec<Cube<u16>>),
    U32(Vec<Cube>),
}

/// Evaluates an expression on the `Vec` inside a [`CubeVec`], whatever its color type.
///
/// ```
/// use cubes_solver::{CubeVec, find_corners, with_cubes};
///
/// let list = CubeVec::U8(vec![[1, 2, 3, 4, 5, 6]]);
/// assert_eq!(with_cubes!(&list, cubes => find_corners(cubes)), [None]);
/// ```
#[macro_export]
macro_rules! with_cubes {
    ($list:expr, $cubes:ident => $body:expr) => {
        match $list {
            $crate::CubeVec::U8($cubes) => $body,
            $crate::CubeVec::U16($cubes) => $body,
            $crate::CubeVec::U32($cubes) => $body,
        }
    };
}

impl Default for CubeVec {
    fn default() -> Self {
        Self::U8(Vec::new())
    }
}

impl CubeVec {
    /// The number of cubes.
    #[inline]
    pub fn len(&self) -> usize {
        with_cubes!(self, cubes => cubes.len())
    }

    /// Whether there are no cubes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that each cube takes: 6, 12 or 24.
    pub fn bytes_per_cube(&self) -> usize {
        match self {
            Self::U8(_) => size_of::<Cube<u8>>(),
            Self::U16(_) => size_of::<Cube<u16>>(),
            Self::U32(_) => size_of::<Cube>(),
        }
    }

    /// Reserves capacity for `additional` more cubes with colors of the present width.
    pub fn reserve(&mut self, additional: usize) {
        with_cubes!(self, cubes => cubes.reserve(additional));
    }

    /// Adds `new` at the end.
    #[inline(always)]
    pub fn extend<C: Color>(&mut self, new: &[Cube<C>]) {
        if let (Self::U8(cubes), Some(new)) = (&mut *self, C::as_bytes(new)) {
            return cubes.extend_from_slice(new);
        }
        let combine_color_bits =
            || new.as_flattened().iter().fold(0, |bits, &color| bits | color.into());
        match self {
            Self::U8(cubes) if combine_color_bits() <= 0xFF => {
                append(cubes, new, |color| color as u8)
            }
            Self::U16(cubes) if combine_color_bits() <= 0xFFFF => {
                append(cubes, new, |color| color as u16)
            }
            Self::U32(cubes) => cubes.extend(new.iter().map(|cube| cube.map(Into::into))),
            _ => self.widen_and_extend(new, combine_color_bits()),
        }
    }

    #[cold]
    fn widen_and_extend<C: Color>(&mut self, new: &[Cube<C>], color_bits: u32) {
        let capacity = with_cubes!(&*self, cubes => cubes.capacity());
        let mut wider =
            if color_bits <= 0xFFFF { Self::U16(Vec::new()) } else { Self::U32(Vec::new()) };
        wider.reserve(capacity);
        with_cubes!(std::mem::replace(self, wider), old => self.extend(&old));
        self.extend(new);
    }

    /// Keeps only the first `len` cubes.
    pub fn truncate(&mut self, len: usize) {
        with_cubes!(self, cubes => cubes.truncate(len));
    }

    /// Removes the cubes from index `at` on, and returns them in as few bytes as they need.
    pub fn split_off(&mut self, at: usize) -> Self {
        let mut tail = Self::default();
        with_cubes!(self, cubes => tail.extend(&cubes[at..]));
        self.truncate(at);
        tail
    }

    /// A copy of the cubes in `range`, with `u32` colors.
    pub fn to_vec(&self, range: Range<usize>) -> Vec<Cube> {
        let mut wide = Vec::new();
        with_cubes!(self, cubes => append(&mut wide, &cubes[range], |color| color));
        wide
    }
}

#[inline(always)]
fn append<Old: Color, New: Color>(
    cubes: &mut Vec<Cube<New>>,
    new: &[Cube<Old>],
    convert: impl Fn(u32) -> New,
) {
    // Flat slices let the compiler convert many colors with each instruction.
    let start = cubes.len();
    cubes.resize(start + new.len(), [New::default(); 6]);
    for (to, &from) in cubes[start..].as_flattened_mut().iter_mut().zip(new.as_flattened()) {
        *to = convert(from.into());
    }
}
