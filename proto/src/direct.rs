//! The messages of `cubes-server`: requests that decode directly into the solver's types, and
//! responses that encode directly from them. Each has the name and the wire format of its
//! counterpart in [`v1`](crate::v1), and the tests compare the two.
//!
//! The generated types take 48 bytes for a cube, even for an empty one of 2 bytes on the wire.
//! These take 6 to 24, and report each allocation before they make it.
//!
//! This module is not a stable interface.

mod allocation;
mod named_cubes;
mod request;
mod responses;
mod stream_requests;
#[cfg(test)]
mod tests;
mod unary_requests;

pub use allocation::ReserveMemory;
pub use request::{Cases, DecodeRequest};
pub use responses::{
    BatchBuildTowersResponse, BuildTowerResponse, EncodeResponse, StreamCornersResponse,
    StreamTowersResponse,
};
pub use stream_requests::{MalformedCase, StreamCornersRequest, StreamTowersRequest};
pub use unary_requests::{BatchBuildTowersRequest, BuildTowerRequest, CheckTowerRequest};
