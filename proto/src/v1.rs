//! The messages, the client and the server, as generated from `cubes/v1/cubes.proto`.

#![allow(missing_docs)]

#[cfg(feature = "grpc")]
mod codec;

include!(concat!(env!("OUT_DIR"), "/cubes.v1.rs"));

/// The contract as an encoded `FileDescriptorSet`, for reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cubes.v1.bin"));
