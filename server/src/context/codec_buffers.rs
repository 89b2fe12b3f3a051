//! Passes the messages of `CubeService` between the framing middleware and the codec.
//!
//! tonic copies each message through a buffer that keeps its largest size until the stream ends. So
//! the messages bypass tonic through these buffers, and tonic sees an empty message in place of each.
//! Each real one has its own buffer and reservation, which are freed when it is done.

use std::mem;

use bytes::Bytes;

/// Each gRPC message starts with a compression flag and a big-endian length.
pub(crate) const MESSAGE_PREFIX_BYTES: usize = 5;

/// Enough for a small response, so that it needs only one allocation.
const MIN_RESPONSE_CAPACITY: usize = 32;

/// The prefix of an uncompressed message of `len` bytes.
pub(crate) fn encode_message_prefix(len: usize) -> [u8; MESSAGE_PREFIX_BYTES] {
    let [a, b, c, d] = (len as u32).to_be_bytes();
    [0, a, b, c, d]
}

#[derive(Default)]
pub(crate) struct CodecBuffers {
    /// The request that tonic is about to decode, without its prefix.
    pub(crate) request: Bytes,
    /// The responses that are encoded and not yet sent, with their prefixes.
    pub(crate) responses: Vec<u8>,
}

impl CodecBuffers {
    pub(crate) fn take_request(&mut self) -> Bytes {
        mem::take(&mut self.request)
    }

    /// Appends a prefix, and the message that `encode` appends to the buffer.
    pub(crate) fn push_response(&mut self, encode: impl FnOnce(&mut Vec<u8>)) {
        let buffer = &mut self.responses;
        buffer.reserve(MIN_RESPONSE_CAPACITY);
        let prefix_start = buffer.len();
        let message_start = prefix_start + MESSAGE_PREFIX_BYTES;
        buffer.resize(message_start, 0);
        encode(buffer);
        let prefix = encode_message_prefix(buffer.len() - message_start);
        buffer[prefix_start..message_start].copy_from_slice(&prefix);
    }
}
