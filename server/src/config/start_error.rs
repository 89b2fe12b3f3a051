//! The error that keeps a server from starting.

use cubes_settings::credentials::FileError;

/// Why [`serve`](crate::serve) could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// A TLS file or the token file cannot be used.
    #[error(transparent)]
    Credentials(#[from] FileError),
    /// One of the gRPC-Web origins is not valid.
    #[error("--grpc-web {0:?} is not an origin such as https://example.com")]
    Origin(String),
    /// The named field of the [`Config`](crate::Config) is zero.
    #[error("{0} must be above zero")]
    Zero(&'static str),
    /// The thread that reloads the credentials cannot start.
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
    /// A listener has no address.
    #[error(transparent)]
    Listener(#[from] std::io::Error),
    /// The built-in descriptors cannot be read.
    #[error(transparent)]
    Reflection(#[from] tonic_reflection::server::Error),
}
