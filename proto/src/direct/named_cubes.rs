//! Decodes a repeated `Cube` field.
//!
//! Every protobuf library writes all six faces in order, so that canonical form is decoded here.
//! prost looks up the field for each face, which takes several times as long as solving the cube.

use cubes_solver::{Cube, CubeVec};
use prost::Message;
use tonic::Status;

use super::allocation::ReserveMemory;
use crate::malformed::Malformed;
use crate::v1::{self, PackedCubes};
use crate::wire::{Field, convert_decode_error, length_delimited_key, read_varint, varint_key};

/// The encoded size of a cube whose colors are all below 128: a key, a length, and two bytes a
/// face. No valid cube is shorter.
const MIN_CUBE_BYTES: usize = 14;

/// The cubes of a message, up to the first that lacks a face.
#[derive(Debug)]
pub(super) struct NamedCubes {
    pub(super) valid_cubes: PackedCubes,
    pub(super) valid_count: usize,
    /// The bytes that `valid_cubes` has allocated.
    pub(super) memory: usize,
    /// The error of the cube after the valid ones.
    pub(super) error: Option<Malformed>,
}

pub(super) struct NamedCubesDecoder {
    cubes: CubeVec,
    /// The maximum number of valid cubes in the request, so that the list never has to grow.
    capacity: usize,
    /// The size of a cube that memory is reserved for, or 0 before the first cube.
    reserved_bytes_per_cube: usize,
    pub(super) error: Option<Malformed>,
}

impl NamedCubesDecoder {
    pub(super) fn new(request: &[u8]) -> Self {
        Self {
            cubes: CubeVec::default(),
            capacity: request.len() / MIN_CUBE_BYTES,
            reserved_bytes_per_cube: 0,
            error: None,
        }
    }

    pub(super) fn cube_count(&self) -> usize {
        self.cubes.len()
    }

    /// Appends the cubes in field `field_number` of `message`, and passes each other field to
    /// `decode_other_field`.
    pub(super) fn decode_message<'a>(
        &mut self,
        mut message: &'a [u8],
        field_number: u8,
        reserve_memory: ReserveMemory<'_>,
        mut decode_other_field: impl FnMut(Field<'a>, ReserveMemory<'_>) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let key = length_delimited_key(field_number);
        let first_index = self.cube_count();
        while !message.is_empty() {
            if let (CubeVec::U8(cubes), None) = (&mut self.cubes, &self.error) {
                // The capacity is 0 only before the first cube, which takes the slow path and
                // reserves it.
                while cubes.len() < cubes.capacity()
                    && let Some(cube) = read_single_byte_cube(key, &mut message)
                {
                    cubes.push(cube);
                }
            }
            if let Some(cube) = read_canonical_cube(key, &mut message) {
                self.push(cube, reserve_memory)?;
            } else if !message.is_empty() {
                let field = Field::split_off(&mut message);
                let Some(payload) = field.payload(field_number) else {
                    decode_other_field(field, reserve_memory)?;
                    continue;
                };
                let cube = v1::Cube::decode(payload).map_err(convert_decode_error)?;
                if self.error.is_none() {
                    match Cube::try_from(&cube) {
                        Ok(cube) => self.push(cube, reserve_memory)?,
                        Err(error) => {
                            let index = self.cube_count() - first_index;
                            self.error =
                                Some(error.with_parent_field(format_args!("cubes[{index}]")));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, cube: Cube, reserve_memory: ReserveMemory<'_>) -> Result<(), Status> {
        if self.error.is_some() {
            return Ok(());
        }
        let bytes_per_cube = match cube.into_iter().fold(0, |bits, color| bits | color) {
            ..=0xFF => size_of::<Cube<u8>>(),
            0x100..=0xFFFF => size_of::<Cube<u16>>(),
            _ => size_of::<Cube>(),
        };
        if bytes_per_cube > self.reserved_bytes_per_cube {
            reserve_memory(self.capacity * bytes_per_cube)?;
            self.reserved_bytes_per_cube = bytes_per_cube;
            self.cubes.extend(&[cube]);
            self.cubes.reserve(self.capacity - self.cubes.len());
        } else {
            self.cubes.extend(&[cube]);
        }
        Ok(())
    }

    pub(super) fn finish(self) -> NamedCubes {
        let valid_count = self.cube_count();
        let memory = self.cubes.memory();
        NamedCubes { valid_cubes: self.cubes.into(), valid_count, memory, error: self.error }
    }
}

/// Removes a canonical cube whose colors are all below 128 from the start of `bytes`.
#[inline]
fn read_single_byte_cube(key: u8, bytes: &mut &[u8]) -> Option<Cube<u8>> {
    let ([actual_key, len, faces @ ..], rest) = bytes.split_first_chunk::<MIN_CUBE_BYTES>()?;
    let mut differences = (actual_key ^ key) | (len ^ faces.len() as u8);
    let cube = std::array::from_fn(|face| {
        let face_key = faces[2 * face];
        let color = faces[2 * face + 1];
        differences |= (face_key ^ varint_key(face as u8 + 1)) | (color & 0x80);
        color
    });
    if differences != 0 {
        return None;
    }
    *bytes = rest;
    Some(cube)
}

/// Removes a canonical cube from the start of `bytes`.
#[inline]
fn read_canonical_cube(key: u8, bytes: &mut &[u8]) -> Option<Cube> {
    let [len @ ..0x80, rest @ ..] = bytes.strip_prefix(&[key])? else { return None };
    let (mut faces, rest) = rest.split_at_checked(usize::from(*len))?;
    let mut cube = [0; 6];
    for (field_number, color) in (1..=6).zip(&mut cube) {
        faces = faces.strip_prefix(&[varint_key(field_number)])?;
        *color = read_varint(&mut faces)?.try_into().ok()?;
    }
    if !faces.is_empty() {
        return None;
    }
    *bytes = rest;
    Some(cube)
}
