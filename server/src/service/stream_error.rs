//! Names the case that a stream fails on.

use cubes_proto::Malformed;
use cubes_proto::direct::MalformedCase;
use tonic::{Code, Status};

pub(super) struct StreamError {
    /// Counted from 0 at the first unanswered case.
    case_index: usize,
    status: Status,
}

impl StreamError {
    /// A retryable error is not caused by a case, and so names none.
    pub(super) fn into_status(self, answered_case_count: u64) -> Status {
        let Self { case_index, status } = self;
        if status.code() == Code::Unavailable || !status.details().is_empty() {
            return status;
        }
        let case_number = answered_case_count + case_index as u64 + 1;
        Status::new(
            status.code(),
            format!("case {case_number} of the stream: {}", status.message()),
        )
    }
}

impl From<Status> for StreamError {
    fn from(status: Status) -> Self {
        Self { case_index: 0, status }
    }
}

impl From<Malformed> for StreamError {
    fn from(error: Malformed) -> Self {
        Status::from(error).into()
    }
}

impl From<MalformedCase> for StreamError {
    fn from(MalformedCase { case_index, error }: MalformedCase) -> Self {
        Self { case_index, status: error.into() }
    }
}
