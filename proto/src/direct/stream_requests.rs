//! The requests of the streaming RPCs: how each is decoded and validated.

use std::iter;

use bytes::Bytes;
use cubes_solver::BatchSolver;
use prost::Message;
use tonic::Status;

use super::allocation::{ReserveMemory, reserve_capacity};
use super::named_cubes::{NamedCubes, NamedCubesDecoder};
use super::request::{Cases, DecodeRequest};
use crate::bulk::BulkField;
use crate::malformed::Malformed;
use crate::requests::{check_case_sizes, check_packed_cubes};
use crate::v1::{self, PackedCubes};
use crate::wire::{convert_decode_error, count_varints};

/// An error in a stream's request.
#[derive(Debug)]
pub struct MalformedCase {
    /// The case that has the error, counted from 0 at the first unanswered case.
    pub case_index: usize,
    /// The field that has the error.
    pub error: Malformed,
}

/// See [`v1::StreamTowersRequest`].
#[derive(Debug)]
pub struct StreamTowersRequest {
    case_sizes: Vec<u32>,
    named: NamedCubes,
    packed: Option<PackedCubes>,
}

impl DecodeRequest for StreamTowersRequest {
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status> {
        let mut decoder = NamedCubesDecoder::new(&message);
        let mut request = v1::StreamTowersRequest::default();
        decoder.decode_message(&message, 2, reserve_memory, |field, reserve_memory| {
            let case_sizes = &mut request.case_sizes;
            if field.has_number(1) {
                let payload = field.payload(1);
                reserve_capacity(case_sizes, payload.map_or(1, count_varints), reserve_memory)?;
                if payload.is_some_and(|payload| BulkField::Uint32(case_sizes).try_decode(payload))
                {
                    return Ok(());
                }
            }
            request.merge(message.slice_ref(field.bytes)).map_err(convert_decode_error)
        })?;
        let named = decoder.finish();
        Ok(Self { case_sizes: request.case_sizes, named, packed: request.packed_cubes })
    }

    fn memory(&self) -> usize {
        self.named.memory + size_of::<u32>() * self.case_sizes.capacity()
    }
}

impl StreamTowersRequest {
    /// `solver` has been given all the earlier requests of the stream.
    pub fn validate(self, solver: &BatchSolver) -> Result<Cases, MalformedCase> {
        let cubes = validate_cubes(self.named, self.packed).map_err(|(cube_index, error)| {
            let case_sizes = iter::chain(solver.open_cases(), self.case_sizes.iter().copied());
            let case_ends = case_sizes.scan(0, |end, size| {
                *end += u64::from(size);
                Some(*end)
            });
            let cube_offset = (solver.builder().cube_count() + cube_index) as u64;
            MalformedCase {
                case_index: case_ends.take_while(|&end| end <= cube_offset).count(),
                error,
            }
        })?;
        let cube_count = cubes.cube_count().unwrap_or(0);
        check_case_sizes(&self.case_sizes, cube_count, solver.missing_cubes()).map_err(
            |(index, error)| MalformedCase { case_index: solver.open_cases().len() + index, error },
        )?;
        Ok(Cases { case_sizes: self.case_sizes, cubes })
    }
}

/// See [`v1::StreamCornersRequest`].
#[derive(Debug)]
pub struct StreamCornersRequest {
    named: NamedCubes,
    packed: Option<PackedCubes>,
}

impl DecodeRequest for StreamCornersRequest {
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status> {
        let mut decoder = NamedCubesDecoder::new(&message);
        let mut request = v1::StreamCornersRequest::default();
        decoder.decode_message(&message, 1, reserve_memory, |field, _| {
            request.merge(message.slice_ref(field.bytes)).map_err(convert_decode_error)
        })?;
        Ok(Self { named: decoder.finish(), packed: request.packed_cubes })
    }

    fn memory(&self) -> usize {
        self.named.memory
    }
}

impl StreamCornersRequest {
    /// Returns the cubes, whichever way they were sent. Each cube is a case.
    pub fn validate(self) -> Result<PackedCubes, MalformedCase> {
        validate_cubes(self.named, self.packed)
            .map_err(|(case_index, error)| MalformedCase { case_index, error })
    }
}

/// Returns the cubes of whichever field is set. An error comes with the index of its cube.
fn validate_cubes(
    named: NamedCubes,
    packed: Option<PackedCubes>,
) -> Result<PackedCubes, (usize, Malformed)> {
    match (named.error, packed) {
        (Some(error), _) => Err((named.valid_count, error)),
        (None, Some(packed)) => {
            check_packed_cubes(packed, named.valid_count).map_err(|error| (0, error))
        }
        (None, None) => Ok(named.valid_cubes),
    }
}
