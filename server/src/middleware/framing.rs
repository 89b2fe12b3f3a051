//! gRPC's length-prefixed messages. Each gets a buffer of its own, which carries its reservation.
//!
//! On its own, tonic allocates whatever a five-byte prefix declares, and waits forever for the rest.

mod compression;
mod message_reader;
mod request;
mod response;

pub(super) use compression::{insert_accept_encoding, parse_compression};
pub(super) use request::frame_request;
pub(super) use response::ResponseFramer;
