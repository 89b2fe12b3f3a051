//! Each response, and how it is encoded.

use cubes_solver::{Corner, Layer, Towers};
use fearless_simd::{Level, dispatch};
use prost::{Message, length_delimiter_len};

use crate::responses::{corner_to_wire, face_to_wire};
use crate::v1;
use crate::wire::{are_single_byte_varints, varint_key, write_field_header, write_varint};

/// The maximum size of a field's key and length, in a message of at most 4 MiB.
const FIELD_HEADER_BYTES: usize = 5;

/// A response that can be appended to a buffer.
pub trait EncodeResponse {
    /// Appends the protobuf message to `buffer`.
    fn encode(&self, buffer: &mut Vec<u8>);
}

/// See [`v1::BuildTowerResponse`]. It holds one tower.
#[derive(Debug)]
pub struct BuildTowerResponse(pub Towers);

impl EncodeResponse for BuildTowerResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        buffer.reserve(encoded_layers_len(&self.0.placements));
        write_layers(&self.0.placements, buffer);
    }
}

/// See [`v1::BatchBuildTowersResponse`].
#[derive(Debug)]
pub struct BatchBuildTowersResponse(pub Towers);

impl EncodeResponse for BatchBuildTowersResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        let tower_lens = self.0.iter().map(encoded_layers_len);
        buffer.reserve(tower_lens.map(|len| 1 + length_delimiter_len(len) + len).sum());
        for placements in self.0.iter() {
            write_field_header(1, encoded_layers_len(placements), buffer);
            write_layers(placements, buffer);
        }
    }
}

/// The size of a `Layer` message: two keys, the cube's number and a face.
fn encoded_layer_len(layer: Layer) -> usize {
    3 + length_delimiter_len(layer.cube_number as usize)
}

fn encoded_layers_len(placements: &[u32]) -> usize {
    placements
        .iter()
        .map(|&placement| 2 + encoded_layer_len(Layer::from_placement(placement)))
        .sum()
}

/// Writes `repeated Layer layers = 1`.
fn write_layers(placements: &[u32], buffer: &mut Vec<u8>) {
    for layer in placements.iter().copied().map(Layer::from_placement) {
        write_field_header(1, encoded_layer_len(layer), buffer);
        buffer.push(varint_key(1));
        write_varint(layer.cube_number as usize, buffer);
        buffer.extend([varint_key(2), face_to_wire(layer.top_face) as u8]);
    }
}

/// See [`v1::StreamTowersResponse`]. The last tower may continue in later responses.
#[derive(Debug, Default)]
pub struct StreamTowersResponse(pub Towers);

impl EncodeResponse for StreamTowersResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        let Towers { heights, placements } = &self.0;
        if placements.is_empty() {
            return;
        }
        let has_single_byte_heights = are_single_byte_varints(heights.iter().copied());
        let heights_len = match has_single_byte_heights {
            true => heights.len(),
            false => heights.iter().map(|&height| length_delimiter_len(height as usize)).sum(),
        };
        let cube_numbers_len = size_of::<u32>() * placements.len();
        buffer.reserve(3 * FIELD_HEADER_BYTES + heights_len + cube_numbers_len + placements.len());

        if !heights.is_empty() {
            write_field_header(1, heights_len, buffer);
        }
        if has_single_byte_heights {
            buffer.extend(heights.iter().map(|&height| height as u8));
        } else {
            for &height in heights {
                write_varint(height as usize, buffer);
            }
        }
        dispatch!(Level::new(), _ => write_packed_layers(placements, buffer));
    }
}

/// Writes `repeated fixed32 cube_numbers = 2` and `repeated Face top_faces = 3`.
#[inline(always)]
fn write_packed_layers(placements: &[u32], buffer: &mut Vec<u8>) {
    let layers = || placements.iter().copied().map(Layer::from_placement);
    write_field_header(2, size_of_val(placements), buffer);
    buffer.extend(layers().flat_map(|layer| layer.cube_number.to_le_bytes()));
    write_field_header(3, placements.len(), buffer);
    buffer.extend(layers().map(|layer| face_to_wire(layer.top_face) as u8));
}

/// See [`v1::StreamCornersResponse`].
#[derive(Debug, Default)]
pub struct StreamCornersResponse(pub Vec<Option<Corner>>);

impl EncodeResponse for StreamCornersResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        if !self.0.is_empty() {
            buffer.reserve(FIELD_HEADER_BYTES + self.0.len());
            write_field_header(1, self.0.len(), buffer);
            buffer.extend(self.0.iter().map(|&corner| corner_to_wire(corner) as u8));
        }
    }
}

impl EncodeResponse for v1::CheckTowerResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        encode_with_prost(self, buffer);
    }
}

impl EncodeResponse for v1::FindCornerResponse {
    fn encode(&self, buffer: &mut Vec<u8>) {
        encode_with_prost(self, buffer);
    }
}

fn encode_with_prost(message: &impl Message, buffer: &mut Vec<u8>) {
    message.encode(buffer).expect("a Vec grows as needed");
}
