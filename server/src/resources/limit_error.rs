//! Every limit that a call can reach, and the RESOURCE_EXHAUSTED status for each.

use std::time::Duration;

use bytesize::ByteSize;
use cubes_proto::PUSHBACK_KEY;
use humantime::format_duration;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const OVERLOAD_RETRY_DELAY: Duration = Duration::from_millis(250);

/// The names of the variants are the `reason` labels of `cubes_refused_total`. Those that end in
/// `_full` mean overload.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum LimitError {
    #[error("the server is busy: other calls are using its --max-memory of {}", ByteSize(*.max_memory as u64))]
    MemoryFull { max_memory: usize },
    #[error("the server is busy: it is at its --max-streams of {0}")]
    StreamsFull(usize),
    #[error("the server is busy: it is at its --max-connections of {0}")]
    ConnectionsFull(usize),
    #[error("the server is busy: it is at its limit of {0} open health checks")]
    HealthChecksFull(usize),
    #[error("the client {operation} nothing for the server's --stall-timeout of {}", format_duration(*.stall_timeout))]
    Stalled { operation: StalledOperation, stall_timeout: Duration },
    #[error("this call needs more memory than one call may use of the server's --max-memory of {}", ByteSize(*.max_memory as u64))]
    CallTooLarge { max_memory: usize },
    #[error("a case of {cube_count} cubes exceeds the server's --max-cubes of {max_cubes}")]
    CaseTooLarge { cube_count: usize, max_cubes: u32 },
    #[error("a message exceeds the message size limit of {limit} bytes: {hint}")]
    MessageTooLarge { limit: usize, hint: &'static str },
    #[error(
        "the metadata has {size} bytes, which exceeds the metadata size limit of {limit} bytes"
    )]
    MetadataTooLarge { size: usize, limit: usize },
}

/// What a stalled client has stopped doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(crate) enum StalledOperation {
    #[strum(to_string = "sent")]
    Send,
    #[strum(to_string = "read")]
    Read,
    #[strum(to_string = "sent or read")]
    Either,
}

impl LimitError {
    /// The delay before a retry that can succeed, or `None` if the error is permanent.
    fn retry_delay(self) -> Option<Duration> {
        match self {
            Self::MemoryFull { .. }
            | Self::StreamsFull(_)
            | Self::ConnectionsFull(_)
            | Self::HealthChecksFull(_) => Some(OVERLOAD_RETRY_DELAY),
            // A zero delay tells the client that the server is not busy, so waiting will not help.
            Self::Stalled { .. } => Some(Duration::ZERO),
            Self::CallTooLarge { .. }
            | Self::CaseTooLarge { .. }
            | Self::MessageTooLarge { .. }
            | Self::MetadataTooLarge { .. } => None,
        }
    }

    pub(super) fn to_status(self) -> Status {
        let Some(delay) = self.retry_delay() else {
            return Status::resource_exhausted(self.to_string());
        };
        let details = ErrorDetails::with_retry_info(Some(delay));
        let mut status =
            Status::with_error_details(Code::ResourceExhausted, self.to_string(), details);
        status.metadata_mut().insert(PUSHBACK_KEY, (delay.as_millis() as u64).into());
        status
    }
}
