//! The codec of the generated client and server. It gives the same results as prost's, and
//! converts the lists of numbers in a stream in [bulk](crate::bulk).

use std::marker::PhantomData;

use bytes::{Buf, BufMut, Bytes};
use fearless_simd::{Level, dispatch};
use prost::Message;
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::bulk::BulkField;
use crate::v1;
use crate::wire::{Field, convert_decode_error};

pub(crate) trait BulkMessage: Message + Default + Send + 'static {
    /// The fields that may be converted in bulk, with their numbers.
    fn bulk_fields(&mut self) -> impl IntoIterator<Item = (u8, BulkField<'_>)> {
        []
    }
}

impl BulkMessage for v1::BatchBuildTowersRequest {}
impl BulkMessage for v1::BatchBuildTowersResponse {}
impl BulkMessage for v1::BuildTowerRequest {}
impl BulkMessage for v1::BuildTowerResponse {}
impl BulkMessage for v1::CheckTowerRequest {}
impl BulkMessage for v1::CheckTowerResponse {}
impl BulkMessage for v1::FindCornerRequest {}
impl BulkMessage for v1::FindCornerResponse {}
impl BulkMessage for v1::StreamCornersRequest {}

impl BulkMessage for v1::StreamTowersRequest {
    fn bulk_fields(&mut self) -> impl IntoIterator<Item = (u8, BulkField<'_>)> {
        [(1, BulkField::Uint32(&mut self.case_sizes))]
    }
}

impl BulkMessage for v1::StreamTowersResponse {
    fn bulk_fields(&mut self) -> impl IntoIterator<Item = (u8, BulkField<'_>)> {
        [
            (1, BulkField::Uint32(&mut self.heights)),
            (2, BulkField::Fixed32(&mut self.cube_numbers)),
            (3, BulkField::Enum(&mut self.top_faces)),
        ]
    }
}

impl BulkMessage for v1::StreamCornersResponse {
    fn bulk_fields(&mut self) -> impl IntoIterator<Item = (u8, BulkField<'_>)> {
        [(1, BulkField::Enum(&mut self.corners))]
    }
}

#[derive(Default)]
pub(crate) struct Codec<Out, In>(PhantomData<(Out, In)>);

impl<Out: BulkMessage, In: BulkMessage> tonic::codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

/// tonic allocates 8 KiB each way by default, which an idle stream would keep.
fn create_buffer_settings() -> BufferSettings {
    BufferSettings::new(256, 32 << 10)
}

impl<Out: BulkMessage, In> Encoder for Codec<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        encode(message, buffer)
    }

    fn buffer_settings(&self) -> BufferSettings {
        create_buffer_settings()
    }
}

impl<Out, In: BulkMessage> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        decode(buffer.copy_to_bytes(buffer.remaining())).map(Some)
    }

    fn buffer_settings(&self) -> BufferSettings {
        create_buffer_settings()
    }
}

/// Protobuf allows fields in any order, so the bulk fields can go first.
fn encode(mut message: impl BulkMessage, buffer: &mut impl BufMut) -> Result<(), Status> {
    for (field_number, field) in message.bulk_fields() {
        field.encode(field_number, buffer);
    }
    message.encode(buffer).map_err(|error| Status::internal(error.to_string()))
}

fn decode<In: BulkMessage>(bytes: Bytes) -> Result<In, Status> {
    let mut message = In::default();
    if message.bulk_fields().into_iter().next().is_none() {
        return In::decode(bytes).map_err(convert_decode_error);
    }
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let field = Field::split_off(&mut rest);
        let is_decoded = message.bulk_fields().into_iter().any(|(field_number, bulk_field)| {
            let Some(payload) = field.payload(field_number) else { return false };
            dispatch!(Level::new(), _ => bulk_field.try_decode(payload))
        });
        if !is_decoded {
            message.merge(bytes.slice_ref(field.bytes)).map_err(convert_decode_error)?;
        }
    }
    Ok(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_agrees_with_prost<M: BulkMessage + Clone + PartialEq + std::fmt::Debug>(message: M) {
        let mut encoded = Vec::new();
        encode(message.clone(), &mut encoded).expect("a Vec has capacity");
        assert_eq!(M::decode(&encoded[..]).as_ref(), Ok(&message));
        let reference = Bytes::from(message.encode_to_vec());
        for len in 0..=reference.len() {
            let truncated = reference.slice(..len);
            assert_eq!(decode::<M>(truncated.clone()).ok(), M::decode(truncated).ok());
        }
    }

    #[test]
    fn bulk_fields_agree_with_prost_for_any_values_and_truncation() {
        for enums in [vec![], vec![0, 1, 6, 127], vec![1, 128], vec![-1], vec![3; 200]] {
            let numbers: Vec<u32> = enums.iter().map(|&value| value as u32).collect();
            assert_agrees_with_prost(v1::StreamCornersResponse { corners: enums.clone() });
            assert_agrees_with_prost(v1::StreamTowersRequest {
                case_sizes: numbers.clone(),
                cubes: vec![[1; 6].into()],
                packed_cubes: None,
            });
            assert_agrees_with_prost(v1::StreamTowersResponse {
                cube_numbers: numbers.iter().map(|value| value.wrapping_mul(0x0102_0304)).collect(),
                heights: numbers,
                top_faces: enums,
            });
        }
    }
}
