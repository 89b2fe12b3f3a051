#![doc = include_str!("../README.md")]

#[cfg(feature = "grpc")]
mod bulk;
#[cfg(feature = "grpc")]
#[doc(hidden)]
pub mod direct;
mod malformed;
mod packed;
mod requests;
mod responses;
pub mod v1;
#[cfg(feature = "grpc")]
mod wire;

pub use cubes_solver::MAX_CUBES;
pub use malformed::Malformed;

/// The maximum size of a message in either direction. gRPC libraries accept this much by default.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// A request of whole cases gets exactly one response if it holds no more cubes than this.
pub const CUBES_PER_MESSAGE: usize = 50_000;

/// The default limit on the number of cubes in a case.
pub const DEFAULT_MAX_CUBES: u32 = 10_000_000;

/// The metadata key with which a client asks a stream for an empty response every so many
/// milliseconds, while it has no other response.
pub const HEARTBEAT_KEY: &str = "cubes-heartbeat-ms";

/// The trailer that holds the milliseconds to wait before a retry, or -1 to forbid one. The built-in
/// retries of gRPC clients read this, and ignore `RetryInfo`. See gRFC A6.
pub const PUSHBACK_KEY: &str = "grpc-retry-pushback-ms";

/// The HTTP/2 connection window for both ends, which is the largest that the protocol allows.
///
/// The `h2` crate closes a connection when its unread frames, at 256 bytes each, pass half of this
/// window. Ordinary backpressure must never cause that, so only the stream windows limit a sender.
pub const CONNECTION_WINDOW: u32 = i32::MAX as u32;
