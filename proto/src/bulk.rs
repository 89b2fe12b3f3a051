//! Packed repeated fields, converted a whole field at a time. prost converts one element at a
//! time, which for a stream's towers takes longer than finding them.

use std::mem;

use bytes::BufMut;

use crate::wire::{are_single_byte_varints, count_varints, write_field_header};

/// A repeated field that may be converted in bulk.
pub(crate) enum BulkField<'a> {
    Fixed32(&'a mut Vec<u32>),
    /// This and the next are converted in bulk only if every value is a varint of one byte.
    Uint32(&'a mut Vec<u32>),
    Enum(&'a mut Vec<i32>),
}

impl BulkField<'_> {
    /// Encodes the field and empties it, or else leaves it for prost.
    pub(crate) fn encode(self, field_number: u8, buffer: &mut impl BufMut) {
        let payload: Vec<u8> = match self {
            Self::Fixed32(values) => {
                let words = mem::take(values).into_iter().map(u32::to_le_bytes);
                words.collect::<Vec<_>>().into_flattened()
            }
            Self::Uint32(values) => take_single_byte_varints(values, |value| value),
            Self::Enum(values) => take_single_byte_varints(values, i32::cast_unsigned),
        };
        if !payload.is_empty() {
            write_field_header(field_number, payload.len(), buffer);
            buffer.put_slice(&payload);
        }
    }

    /// Appends the values in `payload`. Returns false if it leaves them for prost.
    #[inline(always)]
    pub(crate) fn try_decode(self, payload: &[u8]) -> bool {
        match (self, payload.as_chunks()) {
            (Self::Fixed32(values), (words, [])) => {
                values.extend(words.iter().copied().map(u32::from_le_bytes))
            }
            (Self::Uint32(values), _) if payload.is_ascii() => {
                values.extend(payload.iter().copied().map(u32::from))
            }
            (Self::Enum(values), _) if payload.is_ascii() => {
                values.extend(payload.iter().copied().map(i32::from))
            }
            (Self::Uint32(values), _) => {
                // prost would double the list as it grows.
                values.reserve(count_varints(payload));
                return false;
            }
            _ => return false,
        }
        true
    }
}

/// Removes the values and returns their varints, if each is one byte. Otherwise it returns nothing.
fn take_single_byte_varints<T: Copy>(values: &mut Vec<T>, to_u32: impl Fn(T) -> u32) -> Vec<u8> {
    if !are_single_byte_varints(values.iter().copied().map(&to_u32)) {
        return Vec::new();
    }
    values.drain(..).map(|value| to_u32(value) as u8).collect()
}
