//! The compression algorithms that a request may use.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, HeaderName, HeaderValue};
use tonic::Status;

use crate::resources::MemoryReservation;

pub(super) const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// The first estimate of a message's size after decompression, as a multiple of its size before.
const TYPICAL_COMPRESSION_RATIO: usize = 2;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Deflate,
}

pub(crate) fn parse_compression(headers: &HeaderMap) -> Result<Option<Compression>, Status> {
    match headers.get(GRPC_ENCODING).map(HeaderValue::as_bytes) {
        None | Some(b"identity") => Ok(None),
        Some(b"gzip") => Ok(Some(Compression::Gzip)),
        Some(b"deflate") => Ok(Some(Compression::Deflate)),
        Some(_) => Err(Status::unimplemented("grpc-encoding must be gzip, deflate or identity")),
    }
}

pub(crate) fn insert_accept_encoding(headers: &mut HeaderMap) {
    headers.insert("grpc-accept-encoding", HeaderValue::from_static("gzip,deflate,identity"));
}

impl Compression {
    /// Returns at most `max_len` bytes of the message. `reservation` grows with the buffer.
    pub(super) fn decompress(
        self,
        compressed: &[u8],
        max_len: usize,
        reservation: &mut MemoryReservation,
    ) -> Result<Vec<u8>, Status> {
        let decoder: &mut dyn Read = match self {
            Self::Gzip => &mut MultiGzDecoder::new(compressed),
            Self::Deflate => &mut ZlibDecoder::new(compressed),
        };
        let to_status =
            |error: io::Error| Status::internal(format!("cannot decompress a message: {error}"));
        let mut message = Vec::new();
        while message.len() < max_len {
            let growth = message.len().max(TYPICAL_COMPRESSION_RATIO * compressed.len()).max(64);
            let chunk_len = growth.min(max_len - message.len());
            reservation.try_grow_to(message.len() + chunk_len)?;
            message.reserve_exact(chunk_len);
            if decoder.take(chunk_len as u64).read_to_end(&mut message).map_err(to_status)?
                < chunk_len
            {
                break;
            }
        }
        Ok(message)
    }
}
