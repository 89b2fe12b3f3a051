//! What all requests have in common.

use bytes::Bytes;
use tonic::Status;

use super::allocation::ReserveMemory;
use crate::v1::PackedCubes;

/// A request that can be decoded within a memory limit.
pub trait DecodeRequest: Sized {
    /// Fails if `message` is not valid protobuf, or if `reserve_memory` fails.
    fn decode(message: Bytes, reserve_memory: ReserveMemory<'_>) -> Result<Self, Status>;

    /// The bytes that the request has allocated. Packed cubes stay in the message's buffer.
    fn memory(&self) -> usize;
}

/// Valid cases of Tower of Cubes. On a stream, the first and the last may be incomplete.
#[derive(Debug, Default)]
pub struct Cases {
    /// The number of cubes in each case that starts here.
    pub case_sizes: Vec<u32>,
    /// The cubes, which fill the cases in order.
    pub cubes: PackedCubes,
}
