//! Cubes, their faces, and the layers of a tower.

/// Six colors, in the order of [`Face::ALL`]. Each neighboring pair is two opposite faces.
pub type Cube<C = u32> = [C; 6];

/// A number that stands for a color: `u8`, `u16` or `u32`. Only equality has meaning.
///
/// The trait is sealed, because the solver relies on the range of each type.
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
/// struct Thousands(u8);
///
/// impl From<Thousands> for u32 {
///     fn from(color: Thousands) -> u32 {
///         1000 * u32::from(color.0)
///     }
/// }
///
/// impl cubes_solver::Color for Thousands {}
/// ```
pub trait Color: Copy + Ord + Default + Into<u32> + sealed::Sealed {}

mod sealed {
    pub trait Sealed: Sized {
        /// The same cubes, if their colors are bytes.
        fn as_bytes(_cubes: &[[Self; 6]]) -> Option<&[[u8; 6]]> {
            None
        }
    }

    impl Sealed for u8 {
        fn as_bytes(cubes: &[[u8; 6]]) -> Option<&[[u8; 6]]> {
            Some(cubes)
        }
    }
    impl Sealed for u16 {}
    impl Sealed for u32 {}
}

impl Color for u8 {}
impl Color for u16 {}
impl Color for u32 {}

/// A side of a cube. `face as usize` is its index in a [`Cube`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Face {
    Front,
    Back,
    Left,
    Right,
    Top,
    Bottom,
}

impl Face {
    /// The faces in the order in which a cube lists them.
    pub const ALL: [Self; 6] =
        [Self::Front, Self::Back, Self::Left, Self::Right, Self::Top, Self::Bottom];

    /// The face at `index` in [`ALL`](Self::ALL), or the last if there is none.
    #[inline]
    pub const fn from_index(index: u32) -> Self {
        // A `match`, unlike a table, lets the compiler convert many values with each instruction.
        match index {
            0 => Self::Front,
            1 => Self::Back,
            2 => Self::Left,
            3 => Self::Right,
            4 => Self::Top,
            _ => Self::Bottom,
        }
    }

    /// The face that points down when this one points up.
    pub const fn opposite(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The word that the judge uses.
    pub const fn name(self) -> &'static str {
        ["front", "back", "left", "right", "top", "bottom"][self as usize]
    }
}

/// One cube of a tower, and how it is turned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layer {
    /// The cube's position in the input, from 1.
    pub cube_number: u32,
    /// The face that points up.
    pub top_face: Face,
}

impl Layer {
    /// Cube `cube_number`, counted from 1, with `top_face` pointing up.
    pub const fn new(cube_number: u32, top_face: Face) -> Self {
        Self { cube_number, top_face }
    }

    /// The layer for a placement, which is `6 * (cube_number - 1) + top_face`.
    #[inline]
    pub const fn from_placement(placement: u32) -> Self {
        Self::new(placement / 6 + 1, Face::from_index(placement % 6))
    }

    /// The inverse of [`from_placement`](Self::from_placement). The cube's number must be from 1 to
    /// [`MAX_CUBES`](crate::MAX_CUBES).
    #[inline]
    pub const fn placement(self) -> u32 {
        6 * (self.cube_number - 1) + self.top_face as u32
    }
}
