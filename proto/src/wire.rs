//! The protobuf wire format, as far as is needed to give prost one field at a time.

const VARINT: usize = 0;
const FIXED_64: usize = 1;
const LENGTH_DELIMITED: usize = 2;
const START_GROUP: usize = 3;
const END_GROUP: usize = 4;
const FIXED_32: usize = 5;

/// The key of a varint field. Field numbers below 16 have one-byte keys.
pub(crate) const fn varint_key(field_number: u8) -> u8 {
    field_number << 3 | VARINT as u8
}

pub(crate) const fn length_delimited_key(field_number: u8) -> u8 {
    field_number << 3 | LENGTH_DELIMITED as u8
}

/// Removes a varint from the start of `bytes`.
#[inline]
pub(crate) fn read_varint(bytes: &mut &[u8]) -> Option<usize> {
    prost::decode_length_delimiter(bytes).ok()
}

#[inline]
pub(crate) fn write_varint(mut value: usize, buffer: &mut impl bytes::BufMut) {
    while value >= 0x80 {
        buffer.put_u8(value as u8 | 0x80);
        value >>= 7;
    }
    buffer.put_u8(value as u8);
}

/// Writes the key and the length of a length-delimited field.
#[inline]
pub(crate) fn write_field_header(field_number: u8, len: usize, buffer: &mut impl bytes::BufMut) {
    buffer.put_u8(length_delimited_key(field_number));
    write_varint(len, buffer);
}

/// Whether every value is a varint of one byte. The fold has no early exit, so it is vectorized.
pub(crate) fn are_single_byte_varints(values: impl Iterator<Item = u32>) -> bool {
    values.fold(0, |bits, value| bits | value) < 0x80
}

/// The number of varints in `bytes`. Each ends with its only byte below 0x80.
pub(crate) fn count_varints(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| byte.is_ascii()).count()
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    /// The key and the value.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Field<'a> {
    /// Removes the first field. If it is malformed, this takes all of `bytes`, for prost to reject.
    pub(crate) fn split_off(bytes: &mut &'a [u8]) -> Self {
        let len = bytes.len() - skip_field(bytes).map_or(0, <[u8]>::len);
        let (field, rest) = bytes.split_at(len);
        *bytes = rest;
        Self { bytes: field }
    }

    pub(crate) fn has_number(mut self, field_number: u8) -> bool {
        read_varint(&mut self.bytes).is_some_and(|key| key >> 3 == field_number.into())
    }

    /// The contents, if this is a length-delimited field with the number `field_number`.
    pub(crate) fn payload(self, field_number: u8) -> Option<&'a [u8]> {
        let mut rest = self.bytes;
        let is_match = read_varint(&mut rest)? == length_delimited_key(field_number).into()
            && read_varint(&mut rest)? == rest.len();
        is_match.then_some(rest)
    }
}

/// Returns the bytes after the first field.
fn skip_field(mut bytes: &[u8]) -> Option<&[u8]> {
    let mut group_depth = 0usize;
    loop {
        let len = match read_varint(&mut bytes)? & 7 {
            VARINT => bytes.iter().position(u8::is_ascii)? + 1,
            FIXED_64 => 8,
            LENGTH_DELIMITED => read_varint(&mut bytes)?,
            FIXED_32 => 4,
            START_GROUP => {
                group_depth += 1;
                0
            }
            END_GROUP => {
                group_depth = group_depth.checked_sub(1)?;
                0
            }
            _ => return None,
        };
        bytes = bytes.get(len..)?;
        if group_depth == 0 {
            return Some(bytes);
        }
    }
}

/// INVALID_ARGUMENT for a message that prost rejects. Its source lets a client tell it from a
/// status that a server has sent.
pub(crate) fn convert_decode_error(error: prost::DecodeError) -> tonic::Status {
    let mut status = tonic::Status::invalid_argument(error.to_string());
    status.set_source(std::sync::Arc::new(error));
    status
}
