//! Checks the size of a call's metadata, and takes its permit and its fixed memory.

use http::HeaderMap;
use tonic::Status;

use crate::context::CallContext;
use crate::method::Service;
use crate::resources::{LimitError, PermitKind};

/// The fixed memory of a call: its task, its HTTP/2 state and its small buffers.
pub(super) const CALL_BYTES: usize = 12 << 10;

/// A reflection stream also keeps its largest descriptor, in tonic's buffer.
const REFLECTION_CALL_BYTES: usize = 64 << 10;

const MAX_METADATA_BYTES: usize = 16 << 10;

/// HTTP/2 counts this much for each header, in addition to its name and its value.
const HEADER_OVERHEAD_BYTES: usize = 32;

pub(super) fn admit_call(call: &CallContext, headers: &HeaderMap) -> Result<(), Status> {
    let header_sizes = headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    let size = header_sizes.sum::<usize>() + HEADER_OVERHEAD_BYTES * headers.len();
    if size > MAX_METADATA_BYTES {
        return Err(call
            .consumer
            .reject(LimitError::MetadataTooLarge { size, limit: MAX_METADATA_BYTES }));
    }
    let (permit, fixed_bytes) = match call.method.service() {
        Service::Health => (PermitKind::HealthCheck, CALL_BYTES),
        Service::ReflectionV1 | Service::ReflectionV1Alpha => {
            (PermitKind::Call, REFLECTION_CALL_BYTES)
        }
        Service::Cubes | Service::Unknown => (PermitKind::Call, CALL_BYTES),
    };
    call.consumer.try_admit(permit, fixed_bytes + size)
}
