//! Classifies a failed attempt for the retry policy, and describes it for the user.

use std::fmt::Display;
use std::time::Duration;
use std::{io, iter};

use cubes_proto::{Malformed, PUSHBACK_KEY};
use http::StatusCode;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::error::{Cause, Error, Setting};

/// A server cannot make the client wait longer than this between two attempts.
const MAX_PUSHBACK: Duration = Duration::from_mins(1);

pub(crate) type DynError = dyn std::error::Error + 'static;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureClass {
    /// Another attempt may succeed, even on the same subchannel.
    Retryable,
    /// This subchannel would fail again, because of its credentials, its limits or its service.
    /// Another may differ.
    SubchannelSpecific,
    /// Every attempt would fail.
    Permanent,
}

/// The variant of [`Error`] that reports a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Request,
    Credentials,
    Service,
}

/// Why one attempt failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) class: FailureClass,
    pub(crate) error_kind: ErrorKind,
    pub(crate) message: String,
    /// Whether the server is working, but asks for a retry because it is overloaded.
    pub(crate) is_busy: bool,
    /// The delay that the server requires before a retry, or zero.
    pub(crate) pushback: Duration,
    /// How long the attempt had received nothing, if it timed out.
    pub(crate) idle_time: Option<Duration>,
    pub(crate) cause: Cause,
}

impl Failure {
    pub(crate) fn new(
        class: FailureClass,
        error_kind: ErrorKind,
        message: impl Display,
        cause: Cause,
    ) -> Self {
        let mut message = message.to_string();
        // The text may come from a server, and is likely to reach a terminal.
        if message.contains(|character| !matches!(character, ' '..='~')) {
            message = message.escape_debug().to_string();
        }
        let pushback = Duration::ZERO;
        Self { class, error_kind, message, is_busy: false, pushback, idle_time: None, cause }
    }

    /// An attempt that received nothing for `idle_time`. A user sees the message only after the
    /// whole `idle_timeout`.
    pub(crate) fn from_timeout(idle_time: Duration, idle_timeout: Duration) -> Self {
        let idle_timeout = humantime::format_duration(idle_timeout);
        let message = format!("timed out: no response for {idle_timeout}");
        let mut cause = Cause::new(Code::Unavailable, io::Error::from(io::ErrorKind::TimedOut));
        cause.setting = Some(Setting::IdleTimeout);
        let failure = Self::new(FailureClass::Retryable, ErrorKind::Service, message, cause);
        Self { idle_time: Some(idle_time), ..failure }
    }

    /// An HTTP response that is not gRPC, which usually comes from a proxy.
    pub(crate) fn from_http_status(http_status: StatusCode) -> Self {
        let (code, explanation) = match http_status.as_u16() {
            401 => (Code::Unauthenticated, "a proxy denied access"),
            403 | 407 => (Code::PermissionDenied, "a proxy denied access"),
            413 => (
                Code::ResourceExhausted,
                "a proxy limits the size of a request (in nginx, set client_max_body_size 0)",
            ),
            429 => (Code::Unavailable, "a proxy is limiting the request rate"),
            408 | 504 => (Code::Unavailable, "a proxy timed out waiting for the server"),
            500.. => (Code::Unavailable, "a proxy cannot reach the server"),
            _ => {
                (Code::Unimplemented, "this is not a gRPC server, or a proxy does not route to it")
            }
        };
        let status = Status::new(code, format!("HTTP {http_status}: {explanation}"));
        match http_status {
            StatusCode::PAYLOAD_TOO_LARGE => Self::from_status(status, Pushback::NoRetry),
            StatusCode::TOO_MANY_REQUESTS => {
                let pushback = Pushback::Delay(Duration::from_secs(1));
                Self { is_busy: true, ..Self::from_status(status, pushback) }
            }
            _ => Self::from_status(status, Pushback::Absent),
        }
    }

    fn from_status(status: Status, pushback: Pushback) -> Self {
        use ErrorKind::{Credentials, Request, Service};
        use FailureClass::{Permanent, Retryable, SubchannelSpecific};

        let code = status.code();
        let (class, error_kind) = match (code, pushback) {
            (Code::InvalidArgument, _) => (Permanent, Request),
            (Code::ResourceExhausted, Pushback::NoRetry) => (SubchannelSpecific, Request),
            (Code::Unauthenticated | Code::PermissionDenied, _) => {
                (SubchannelSpecific, Credentials)
            }
            (Code::Unimplemented | Code::NotFound, _) => (SubchannelSpecific, Service),
            (_, Pushback::NoRetry) => (Permanent, Service),
            (
                Code::ResourceExhausted
                | Code::Unavailable
                | Code::Cancelled
                | Code::Aborted
                | Code::DeadlineExceeded
                | Code::Internal
                | Code::Unknown
                | Code::DataLoss,
                _,
            ) => (Retryable, Service),
            // This includes OUT_OF_RANGE, which is tonic's code for a response that is too large.
            _ => (Permanent, Service),
        };
        let message = match status.message() {
            "" => code.description().to_owned(),
            message => strip_case_number(message).to_owned(),
        };
        let mut failure = Self::new(class, error_kind, message, Cause::new(code, status));
        // A rate-limiting proxy may send no delay. A delay of zero means that the client stalled.
        failure.is_busy = code == Code::ResourceExhausted
            && !matches!(pushback, Pushback::NoRetry | Pushback::Delay(Duration::ZERO));
        if let Pushback::Delay(delay) = pushback {
            failure.pushback = delay.min(MAX_PUSHBACK);
        }
        if code == Code::Unauthenticated {
            failure.cause.setting = Some(Setting::Token);
        }
        failure
    }

    fn from_malformed_response(description: impl Display, cause: Cause) -> Self {
        let message = format_args!("malformed response: {description}");
        Self::new(FailureClass::Permanent, ErrorKind::Service, message, cause)
    }

    pub(crate) fn into_error(self, url: &str) -> Error {
        let Self { error_kind, message, cause, .. } = self;
        let server = url.to_owned();
        match error_kind {
            ErrorKind::Request => Error::Request { server, message, cause },
            ErrorKind::Credentials => Error::Credentials { server, message, cause },
            ErrorKind::Service => Error::Service { server, message, cause },
        }
    }
}

impl From<Malformed> for Failure {
    fn from(malformed: Malformed) -> Self {
        Self::from_malformed_response(malformed.clone(), Cause::new(Code::Internal, malformed))
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // tonic wraps the errors of the transport and of the codec.
        if let Some(failure) = find_source::<Self>(&status) {
            return failure.clone();
        }
        if find_source::<prost::DecodeError>(&status).is_some() {
            let description = status.message().to_owned();
            return Self::from_malformed_response(description, Cause::new(Code::Internal, status));
        }
        let pushback = Pushback::parse(&status);
        Self::from_status(status, pushback)
    }
}

/// A server's instruction on retrying. See gRFC A6.
#[derive(Clone, Copy)]
enum Pushback {
    Absent,
    Delay(Duration),
    NoRetry,
}

impl Pushback {
    fn parse(status: &Status) -> Self {
        if let Some(value) = status.metadata().get(PUSHBACK_KEY) {
            let milliseconds = value.to_str().ok().and_then(|text| text.parse().ok());
            return milliseconds.map(Duration::from_millis).map_or(Self::NoRetry, Self::Delay);
        }
        let delay = status.get_details_retry_info().and_then(|info| info.retry_delay);
        delay.map_or(Self::Absent, Self::Delay)
    }
}

/// A server counts cases from the start of a stream. Each batch and each retry is a new stream, so
/// that number is not a position in the user's input.
fn strip_case_number(message: &str) -> &str {
    let rest = message.strip_prefix("case ").map(|rest| rest.trim_start_matches(char::is_numeric));
    rest.and_then(|rest| rest.strip_prefix(" of the stream: ")).unwrap_or(message)
}

/// Returns the first `T` among `error` and its sources.
pub(crate) fn find_source<T: std::error::Error + 'static>(error: &DynError) -> Option<&T> {
    iter_sources(error).find_map(|source| source.downcast_ref())
}

/// Returns `error` and its sources, from the outermost.
pub(crate) fn iter_sources(error: &DynError) -> impl Iterator<Item = &DynError> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // Its `source` skips the error that it wraps.
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    })
}
