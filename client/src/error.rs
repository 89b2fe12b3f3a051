//! The library's error type.

use std::ops::Deref;
use std::sync::Arc;

use tonic::Code;

/// Why a call failed. The client has already retried every retryable failure.
///
/// The message is complete. The [`source`](std::error::Error::source) is for programs: it is the
/// `tonic::Status` of a call that failed, or an `io::Error` of kind `TimedOut` after a timeout.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting of the [`Builder`](crate::Builder) cannot be used.
    #[error("{0}")]
    Config(String),

    /// The request is invalid, or exceeds a limit of every replica.
    #[error("server {server}: {message}")]
    #[non_exhaustive]
    Request {
        /// The URL of the server that rejected it.
        server: String,
        /// The server's reason.
        message: String,
        /// The code and the source.
        #[source]
        cause: Cause,
    },

    /// No server accepts the token or the client's certificate, or the client trusts no server's.
    #[error("server {server}: {message}")]
    #[non_exhaustive]
    Credentials {
        /// The URL of one of those servers.
        server: String,
        /// What was rejected.
        message: String,
        /// The code and the source.
        #[source]
        cause: Cause,
    },

    /// The service is unavailable or timed out, or its response violates the contract.
    #[error("server {server}: {message}")]
    #[non_exhaustive]
    Service {
        /// The URL of a server that failed.
        server: String,
        /// How it failed.
        message: String,
        /// The code and the source.
        #[source]
        cause: Cause,
    },
}

impl Error {
    /// The gRPC code, unless the error is in a setting. A server that cannot be reached is
    /// `Unavailable`, and a response that violates the contract is `Internal`.
    pub fn code(&self) -> Option<Code> {
        Some(self.cause()?.code)
    }

    /// The setting that most likely has to change, so that a program can name its own option.
    pub fn setting(&self) -> Option<Setting> {
        self.cause()?.setting
    }

    fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Config(_) => None,
            Self::Request { cause, .. }
            | Self::Credentials { cause, .. }
            | Self::Service { cause, .. } => Some(cause),
        }
    }
}

/// A setting of the [`Builder`](crate::Builder) that can cause a call to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// [`Builder::ca_certificate`](crate::Builder::ca_certificate)
    CaCertificate,
    /// [`Builder::identity`](crate::Builder::identity)
    Identity,
    /// [`Builder::tls_server_name`](crate::Builder::tls_server_name)
    TlsServerName,
    /// [`Builder::token`](crate::Builder::token)
    Token,
    /// [`Builder::patience`](crate::Builder::patience)
    IdleTimeout,
}

/// What [`Error::code`] and `source` return. Two causes are equal if their codes are.
#[derive(Clone, Debug)]
pub struct Cause {
    pub(crate) code: Code,
    pub(crate) setting: Option<Setting>,
    source: Arc<dyn std::error::Error + Send + Sync>,
}

impl Cause {
    pub(crate) fn new(code: Code, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { code, setting: None, source: Arc::new(source) }
    }
}

impl Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.source
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for Cause {}
