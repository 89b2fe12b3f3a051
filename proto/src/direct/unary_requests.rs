//! The requests of the unary RPCs: how each is decoded and validated.

use bytes::Bytes;
use cubes_solver::Layer;
use prost::Message;
use tonic::Status;

use super::allocation::{ReserveMemory, reserve_capacity};
use super::named_cubes::{NamedCubes, NamedCubesDecoder};
use super::request::{Cases, DecodeRequest};
use crate::malformed::Malformed;
use crate::requests::create_empty_case_error;
use crate::v1;
use crate::wire::{Field, convert_decode_error};

/// See [`v1::BuildTowerRequest`].
#[derive(Debug)]
pub struct BuildTowerRequest {
    cubes: NamedCubes,
}

impl DecodeRequest for BuildTowerRequest {
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status> {
        let mut decoder = NamedCubesDecoder::new(&message);
        decoder.decode_message(
            &message,
            1,
            reserve_memory,
            skip_unknown::<v1::BuildTowerRequest>,
        )?;
        Ok(Self { cubes: decoder.finish() })
    }

    fn memory(&self) -> usize {
        self.cubes.memory
    }
}

impl BuildTowerRequest {
    /// Returns the one case.
    pub fn validate(self) -> Result<Cases, Malformed> {
        match self.cubes {
            NamedCubes { error: Some(error), .. } => Err(error),
            NamedCubes { valid_count: 0, .. } => Err(create_empty_case_error()),
            NamedCubes { valid_cubes, valid_count, .. } => {
                Ok(Cases { case_sizes: vec![valid_count as u32], cubes: valid_cubes })
            }
        }
    }
}

/// See [`v1::BatchBuildTowersRequest`].
#[derive(Debug)]
pub struct BatchBuildTowersRequest {
    /// The sizes of the cases before the first invalid one, where decoding stops.
    case_sizes: Vec<u32>,
    cubes: NamedCubes,
}

impl DecodeRequest for BatchBuildTowersRequest {
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status> {
        let mut decoder = NamedCubesDecoder::new(&message);
        let mut case_sizes = Vec::new();
        let mut rest = &message[..];
        while !rest.is_empty() && decoder.error.is_none() {
            let field = Field::split_off(&mut rest);
            let Some(request) = field.payload(1) else {
                skip_unknown::<v1::BatchBuildTowersRequest>(field, reserve_memory)?;
                continue;
            };
            let first_index = decoder.cube_count();
            decoder.decode_message(
                request,
                1,
                reserve_memory,
                skip_unknown::<v1::BuildTowerRequest>,
            )?;
            let case_size = decoder.cube_count() - first_index;
            if case_size == 0 {
                decoder.error.get_or_insert_with(create_empty_case_error);
            } else if decoder.error.is_none() {
                reserve_capacity(&mut case_sizes, 1, reserve_memory)?;
                case_sizes.push(case_size as u32);
            }
        }
        Ok(Self { case_sizes, cubes: decoder.finish() })
    }

    fn memory(&self) -> usize {
        self.cubes.memory + size_of::<u32>() * self.case_sizes.capacity()
    }
}

impl BatchBuildTowersRequest {
    /// Returns a case for each request.
    pub fn validate(self) -> Result<Cases, Malformed> {
        match self.cubes.error {
            Some(error) => {
                Err(error.with_parent_field(format_args!("requests[{}]", self.case_sizes.len())))
            }
            None => Ok(Cases { case_sizes: self.case_sizes, cubes: self.cubes.valid_cubes }),
        }
    }
}

/// See [`v1::CheckTowerRequest`].
#[derive(Debug)]
pub struct CheckTowerRequest {
    case: BuildTowerRequest,
    layers: Result<Vec<Layer>, Malformed>,
}

impl DecodeRequest for CheckTowerRequest {
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status> {
        let mut decoder = NamedCubesDecoder::new(&message);
        let mut layers = Ok(Vec::new());
        decoder.decode_message(&message, 1, reserve_memory, |field, reserve_memory| {
            let Some(payload) = field.payload(2) else {
                return skip_unknown::<v1::CheckTowerRequest>(field, reserve_memory);
            };
            let layer = v1::Layer::decode(payload).map_err(convert_decode_error)?;
            let Ok(valid_layers) = &mut layers else { return Ok(()) };
            reserve_capacity(valid_layers, 1, reserve_memory)?;
            match Layer::try_from(&layer) {
                Ok(layer) => valid_layers.push(layer),
                Err(error) => {
                    layers = Err(error.with_parent_field(format!("layers[{}]", valid_layers.len())))
                }
            }
            Ok(())
        })?;
        Ok(Self { case: BuildTowerRequest { cubes: decoder.finish() }, layers })
    }

    fn memory(&self) -> usize {
        self.case.memory() + size_of::<Layer>() * self.layers.as_ref().map_or(0, Vec::capacity)
    }
}

impl CheckTowerRequest {
    /// Returns the one case, and the proposed layers.
    pub fn validate(self) -> Result<(Cases, Vec<Layer>), Malformed> {
        Ok((self.case.validate()?, self.layers?))
    }
}

impl DecodeRequest for v1::FindCornerRequest {
    fn decode(message: Bytes, _: ReserveMemory<'_>) -> Result<Self, Status> {
        Message::decode(&message[..]).map_err(convert_decode_error)
    }

    fn memory(&self) -> usize {
        0
    }
}

/// Lets prost skip an unknown field of the message `M`, or reject a malformed one.
fn skip_unknown<M: Message + Default>(
    field: Field<'_>,
    _: ReserveMemory<'_>,
) -> Result<(), Status> {
    M::decode(field.bytes).map(drop).map_err(convert_decode_error)
}
