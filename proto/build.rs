//! Generates the messages and the service. `protox` parses the contract, so no `protoc` is needed.

use std::{env, error::Error, fs, path::Path};

use prost::Message;

const CONTRACT: &str = "cubes/v1/cubes.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={CONTRACT}");
    let descriptors = protox::compile([CONTRACT], ["."])?;
    let descriptor_path = Path::new(&env::var("OUT_DIR")?).join("cubes.v1.bin");
    fs::write(&descriptor_path, descriptors.encode_to_vec())?;
    // The server's build script generates its service from these.
    println!("cargo::metadata=descriptors={}", descriptor_path.display());
    tonic_prost_build::configure()
        .build_client(cfg!(feature = "grpc"))
        .build_server(cfg!(feature = "grpc"))
        .build_transport(cfg!(feature = "transport"))
        .bytes(".cubes.v1.PackedCubes.colors")
        .codec_path("crate::v1::codec::Codec")
        .compile_fds(descriptors)?;
    Ok(())
}
