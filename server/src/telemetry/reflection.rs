//! The standard gRPC reflection service.

use tonic_reflection::server::Builder;

/// Reflection also describes `google.rpc`, so that tools can print the details of an error.
pub(crate) fn configure_reflection() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(cubes_proto::v1::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}
