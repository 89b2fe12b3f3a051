//! Generates the service from the descriptors of `cubes.proto`, which `cubes-proto` has compiled.
//!
//! The stubs in `cubes-proto` are not used here, because this service has its own message types and
//! codec: see `src/service/message_types.rs`.

use std::{env, error::Error, fs};

use prost::Message;
use tonic_prost_build::FileDescriptorSet;

fn main() -> Result<(), Box<dyn Error>> {
    let descriptor_path = env::var("DEP_CUBES_PROTO_DESCRIPTORS")?;
    println!("cargo::rerun-if-changed={descriptor_path}");
    tonic_prost_build::configure()
        .build_client(false)
        .build_transport(false)
        .extern_path(".cubes.v1", "crate::service::message_types")
        .codec_path("crate::service::codec::Codec")
        .compile_fds(FileDescriptorSet::decode(&fs::read(descriptor_path)?[..])?)?;
    Ok(())
}
