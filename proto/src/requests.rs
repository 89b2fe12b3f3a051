//! The contents of each request, checked.

use std::mem;

use cubes_solver::{Cube, CubeVec, Face, Layer};

use crate::malformed::{Malformed, convert_each};
use crate::v1;

impl From<Cube> for v1::Cube {
    #[inline]
    fn from(cube: Cube) -> Self {
        let [front, back, left, right, top, bottom] = cube.map(Some);
        Self { front, back, left, right, top, bottom }
    }
}

impl TryFrom<&v1::Cube> for Cube {
    type Error = Malformed;

    #[inline]
    fn try_from(cube: &v1::Cube) -> Result<Self, Malformed> {
        match cube.colors() {
            [Some(a), Some(b), Some(c), Some(d), Some(e), Some(f)] => Ok([a, b, c, d, e, f]),
            _ => Err(Malformed::unset(cube.find_unset_face().map_or("", Face::name))),
        }
    }
}

impl v1::Cube {
    fn colors(&self) -> [Option<u32>; 6] {
        [self.front, self.back, self.left, self.right, self.top, self.bottom]
    }

    fn find_unset_face(&self) -> Option<Face> {
        self.colors().iter().position(Option::is_none).map(|index| Face::ALL[index])
    }
}

impl v1::BuildTowerRequest {
    /// The cubes of the case: at least one, each with six colors.
    pub fn checked_cubes(&self) -> Result<Vec<Cube>, Malformed> {
        check_case(&self.cubes)
    }

    /// Like [`checked_cubes`](Self::checked_cubes), but removes the cubes.
    pub fn take_cubes(&mut self) -> Result<Vec<Cube>, Malformed> {
        check_case(&mem::take(&mut self.cubes))
    }
}

impl v1::CheckTowerRequest {
    /// The cubes of the case: at least one, each with six colors.
    pub fn checked_cubes(&self) -> Result<Vec<Cube>, Malformed> {
        check_case(&self.cubes)
    }

    /// Like [`checked_cubes`](Self::checked_cubes), but removes the cubes.
    pub fn take_cubes(&mut self) -> Result<Vec<Cube>, Malformed> {
        check_case(&mem::take(&mut self.cubes))
    }

    /// The proposed layers, each with a face. They need not form a legal tower.
    pub fn checked_layers(&self) -> Result<Vec<Layer>, Malformed> {
        convert_each("layers", &self.layers)
    }
}

impl v1::FindCornerRequest {
    /// The cube, with six colors.
    pub fn checked_cube(&self) -> Result<Cube, Malformed> {
        let cube = self.cube.as_ref().ok_or_else(|| Malformed::unset("cube"))?;
        Cube::try_from(cube).map_err(|error| error.with_parent_field("cube"))
    }
}

impl v1::StreamTowersRequest {
    /// Removes the cubes, whichever way they were sent, and returns them checked and packed.
    pub fn take_cubes(&mut self) -> Result<v1::PackedCubes, Malformed> {
        validate_and_pack_cubes(mem::take(&mut self.cubes), self.packed_cubes.take())
    }

    /// Like [`take_cubes`](Self::take_cubes), but also checks the cubes against `case_sizes`. The
    /// cases of earlier requests still need `missing_cubes`.
    pub fn take_case_cubes(&mut self, missing_cubes: u64) -> Result<v1::PackedCubes, Malformed> {
        let cubes = self.take_cubes()?;
        check_case_sizes(&self.case_sizes, cubes.cube_count()?, missing_cubes)
            .map_err(|(_, error)| error)?;
        Ok(cubes)
    }

    /// Checks the end of a stream whose open case has `received` of its `declared` cubes.
    pub fn check_end(declared: usize, received: usize) -> Result<(), Malformed> {
        if received == declared {
            return Ok(());
        }
        let description =
            format!("declared {declared} cubes, but the stream ended after {received}");
        Err(Malformed::new("case_sizes", description))
    }
}

impl v1::StreamCornersRequest {
    /// Removes the cubes, whichever way they were sent, and returns them checked and packed.
    pub fn take_cubes(&mut self) -> Result<v1::PackedCubes, Malformed> {
        validate_and_pack_cubes(mem::take(&mut self.cubes), self.packed_cubes.take())
    }
}

fn validate_and_pack_cubes(
    named: Vec<v1::Cube>,
    packed: Option<v1::PackedCubes>,
) -> Result<v1::PackedCubes, Malformed> {
    match packed {
        None => {
            let mut cubes = CubeVec::default();
            cubes.extend::<u32>(&convert_each("cubes", &named)?);
            Ok(cubes.into())
        }
        Some(packed) => check_packed_cubes(packed, named.len()),
    }
}

/// Checks the `packed_cubes` of a message that also has `named_count` elements in `cubes`.
pub(crate) fn check_packed_cubes(
    packed: v1::PackedCubes,
    named_count: usize,
) -> Result<v1::PackedCubes, Malformed> {
    if named_count > 0 {
        return Err(Malformed::new("packed_cubes", "is set, and so is cubes: send one of them"));
    }
    packed.cube_count().map_err(|error| error.with_parent_field("packed_cubes"))?;
    Ok(packed)
}

/// Checks the `case_sizes` of a message that has `cube_count` cubes, after earlier cases that
/// still need `missing_cubes`. An error comes with the index of its case in `case_sizes`.
pub(crate) fn check_case_sizes(
    case_sizes: &[u32],
    cube_count: usize,
    missing_cubes: u64,
) -> Result<(), (usize, Malformed)> {
    if let Some(index) = case_sizes.iter().position(|&size| size == 0) {
        let field = format!("case_sizes[{index}]");
        return Err((index, Malformed::new(field, "is 0: a case has at least one cube")));
    }
    let max_cube_count = missing_cubes + case_sizes.iter().copied().map(u64::from).sum::<u64>();
    if cube_count as u64 > max_cube_count {
        let description = format!(
            "accounts for {max_cube_count} cubes, but the message holds {cube_count}; \
             list the size of each case that starts here"
        );
        return Err((case_sizes.len(), Malformed::new("case_sizes", description)));
    }
    Ok(())
}

pub(crate) fn create_empty_case_error() -> Malformed {
    Malformed::new("cubes", "is empty: a case has at least one cube")
}

fn check_case(cubes: &[v1::Cube]) -> Result<Vec<Cube>, Malformed> {
    if cubes.is_empty() {
        return Err(create_empty_case_error());
    }
    convert_each("cubes", cubes)
}
