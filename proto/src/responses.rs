//! Faces, layers, towers and corners on the wire, where 0 means "none" and the rest count from 1.

use std::ops::RangeInclusive;

use cubes_solver::{Corner, Face, Layer, MAX_CUBES, Towers};
use fearless_simd::{Level, dispatch};

use crate::malformed::Malformed;
use crate::v1;

/// The value of [`v1::Face`] for `face`.
#[inline]
pub(crate) fn face_to_wire(face: Face) -> i32 {
    face as i32 + 1
}

/// The face that a [`v1::Face`] value names.
#[inline]
fn face_from_wire(value: i32) -> Result<Face, Malformed> {
    match value {
        1..=6 => Ok(Face::ALL[value as usize - 1]),
        0 => Err(Malformed::unset("top_face")),
        _ => Err(Malformed::new("top_face", format_args!("is {value}, which is not a Face"))),
    }
}

/// The value of [`v1::Corner`] for `corner`.
#[inline]
pub(crate) fn corner_to_wire(corner: Option<Corner>) -> i32 {
    corner.map_or(0, |corner| corner as i32)
}

/// A `match`, unlike a table, lets the compiler convert many values with each instruction.
#[inline]
fn corner_from_wire(value: i32) -> Option<Corner> {
    match value {
        1 => Some(Corner::FrontLeftTop),
        2 => Some(Corner::FrontLeftBottom),
        3 => Some(Corner::FrontRightTop),
        4 => Some(Corner::FrontRightBottom),
        5 => Some(Corner::BackLeftTop),
        6 => Some(Corner::BackLeftBottom),
        7 => Some(Corner::BackRightTop),
        8 => Some(Corner::BackRightBottom),
        _ => None,
    }
}

impl From<Option<Corner>> for v1::FindCornerResponse {
    fn from(corner: Option<Corner>) -> Self {
        Self { found: corner.is_some(), corner: corner_to_wire(corner) }
    }
}

impl From<Vec<Option<Corner>>> for v1::StreamCornersResponse {
    fn from(corners: Vec<Option<Corner>>) -> Self {
        Self { corners: corners.into_iter().map(corner_to_wire).collect() }
    }
}

impl v1::StreamCornersResponse {
    /// For each cube, its corner of one color, if it has one.
    #[inline(always)]
    pub fn checked_corners(
        &self,
    ) -> Result<impl ExactSizeIterator<Item = Option<Corner>>, Malformed> {
        if !are_all_within(&self.corners, 0..=Corner::ALL.len() as i32) {
            return Err(Malformed::new("corners", "has a value that is not a Corner"));
        }
        Ok(self.corners.iter().map(|&value| corner_from_wire(value)))
    }

    /// Checks the response and appends it to `corners`.
    pub fn append_to(&self, corners: &mut Vec<Option<Corner>>) -> Result<(), Malformed> {
        dispatch!(Level::new(), _ => self.checked_corners().map(|checked| corners.extend(checked)))
    }
}

impl v1::StreamTowersResponse {
    /// A response that declares towers of `heights`, and holds the layers in `placements`.
    pub fn from_placements(heights: Vec<u32>, placements: &[u32]) -> Self {
        let layers = || placements.iter().copied().map(Layer::from_placement);
        Self {
            heights,
            cube_numbers: layers().map(|layer| layer.cube_number).collect(),
            top_faces: layers().map(|layer| face_to_wire(layer.top_face)).collect(),
        }
    }

    /// Checks the response and appends it to `towers`, whose last tower may then be incomplete.
    pub fn append_to(&self, towers: &mut Towers) -> Result<(), Malformed> {
        dispatch!(Level::new(), _ => self.check_and_append(towers))
    }

    #[inline(always)]
    fn check_and_append(&self, towers: &mut Towers) -> Result<(), Malformed> {
        let Self { heights, cube_numbers, top_faces } = self;
        if top_faces.len() != cube_numbers.len() {
            return Err(Malformed::new("top_faces", "and cube_numbers differ in length"));
        }
        if !are_all_within(top_faces, 1..=Face::ALL.len() as i32) {
            return Err(Malformed::new("top_faces", "has a value that is not a Face"));
        }
        if !are_all_within(cube_numbers, 1..=MAX_CUBES) {
            return Err(Malformed::new("cube_numbers", "has a value that is not a cube's number"));
        }
        towers.heights.extend(heights);
        let faces = top_faces.iter().map(|&value| Face::from_index(value as u32 - 1));
        let layers = cube_numbers.iter().zip(faces).map(|(&number, face)| Layer::new(number, face));
        towers.placements.extend(layers.map(Layer::placement));
        Ok(())
    }
}

/// The fold has no early exit, so the compiler vectorizes it.
#[inline(always)]
fn are_all_within<T: PartialOrd>(values: &[T], range: RangeInclusive<T>) -> bool {
    values.iter().fold(true, |all, value| all & (value >= range.start()) & (value <= range.end()))
}

impl From<Layer> for v1::Layer {
    fn from(layer: Layer) -> Self {
        Self { cube_number: layer.cube_number, top_face: face_to_wire(layer.top_face) }
    }
}

impl TryFrom<&v1::Layer> for Layer {
    type Error = Malformed;

    fn try_from(layer: &v1::Layer) -> Result<Self, Malformed> {
        Ok(Self::new(layer.cube_number, face_from_wire(layer.top_face)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wire_values_match_contract_names() {
        for face in Face::ALL {
            let named = v1::Face::try_from(face_to_wire(face)).expect("a face");
            assert_eq!(format!("{named:?}"), format!("{face:?}"));
            assert_eq!(face_from_wire(named.into()), Ok(face));
        }
        let read = |value| {
            let response = v1::StreamCornersResponse { corners: vec![value] };
            response.checked_corners().map(|mut corners| corners.next().expect("one corner"))
        };
        for corner in Corner::ALL {
            let named = v1::Corner::try_from(corner_to_wire(Some(corner))).expect("a corner");
            assert_eq!(format!("{named:?}"), format!("{corner:?}"));
            assert_eq!(read(named.into()), Ok(Some(corner)));
        }
        assert_eq!(read(v1::Corner::None.into()), Ok(None));
        assert!(face_from_wire(7).is_err() && read(-1).is_err());
    }
}
