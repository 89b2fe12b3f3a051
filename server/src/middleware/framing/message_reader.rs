//! Splits the bytes of a request into messages. It checks the size of each, reserves its memory,
//! and decompresses it.

use bytes::{Buf, Bytes};
use tonic::Status;

use super::compression::Compression;
use crate::context::{CallContext, MESSAGE_PREFIX_BYTES};
use crate::resources::{LimitError, MemoryReservation};

pub(super) struct MessageReader {
    /// The algorithm of the messages whose prefix has the compression flag.
    compression: Option<Compression>,
    state: DecodeState,
}

enum DecodeState {
    Prefix { prefix: [u8; MESSAGE_PREFIX_BYTES], filled_len: usize },
    Payload { buffer: Vec<u8>, reservation: MemoryReservation, prefix: Prefix },
}

impl Default for DecodeState {
    fn default() -> Self {
        Self::Prefix { prefix: [0; MESSAGE_PREFIX_BYTES], filled_len: 0 }
    }
}

#[derive(Clone, Copy)]
struct Prefix {
    compression: Option<Compression>,
    len: usize,
}

impl MessageReader {
    pub(super) fn new(compression: Option<Compression>) -> Self {
        Self { compression, state: DecodeState::default() }
    }

    pub(super) fn is_between_messages(&self) -> bool {
        matches!(self.state, DecodeState::Prefix { filled_len: 0, .. })
    }

    /// Consumes `input` up to the end of the next message, and returns that message. Returns `None`
    /// after consuming all of `input`.
    pub(super) fn read_message(
        &mut self,
        input: &mut Bytes,
        call: &CallContext,
    ) -> Result<Option<Bytes>, Status> {
        loop {
            match std::mem::take(&mut self.state) {
                DecodeState::Prefix { mut prefix, filled_len } => {
                    let end = MESSAGE_PREFIX_BYTES.min(filled_len + input.len());
                    input.copy_to_slice(&mut prefix[filled_len..end]);
                    if end < MESSAGE_PREFIX_BYTES {
                        self.state = DecodeState::Prefix { prefix, filled_len: end };
                        return Ok(None);
                    }
                    let prefix = self.parse_prefix(prefix, call)?;
                    if prefix.len <= input.len() {
                        // The slice shares the reservation of `input`, and needs no copy.
                        return decompress(input.split_to(prefix.len), prefix, call).map(Some);
                    }
                    let reservation = MemoryReservation::try_new(&call.consumer, prefix.len)?;
                    let buffer = Vec::with_capacity(prefix.len);
                    self.state = DecodeState::Payload { buffer, reservation, prefix };
                }
                DecodeState::Payload { mut buffer, reservation, prefix } => {
                    buffer.extend_from_slice(
                        &input.split_to(input.len().min(prefix.len - buffer.len())),
                    );
                    if buffer.len() < prefix.len {
                        self.state = DecodeState::Payload { buffer, reservation, prefix };
                        return Ok(None);
                    }
                    return decompress(reservation.attach_to(buffer.into()), prefix, call)
                        .map(Some);
                }
            }
        }
    }

    fn parse_prefix(
        &self,
        [flag, len @ ..]: [u8; MESSAGE_PREFIX_BYTES],
        call: &CallContext,
    ) -> Result<Prefix, Status> {
        let len = u32::from_be_bytes(len) as usize;
        check_message_size(len, call)?;
        match (flag, self.compression) {
            (0, _) => Ok(Prefix { compression: None, len }),
            (1, compression @ Some(_)) => Ok(Prefix { compression, len }),
            _ => Err(Status::internal(format!(
                "a message's compression flag is {flag}; it must be 0, or 1 with grpc-encoding"
            ))),
        }
    }
}

fn decompress(payload: Bytes, prefix: Prefix, call: &CallContext) -> Result<Bytes, Status> {
    let Some(compression) = prefix.compression else { return Ok(payload) };
    let mut reservation = MemoryReservation::new(&call.consumer);
    let max_len = call.method.max_request_bytes() + 1;
    let message = compression.decompress(&payload, max_len, &mut reservation)?;
    check_message_size(message.len(), call)?;
    Ok(reservation.attach_to(message.into()))
}

fn check_message_size(len: usize, call: &CallContext) -> Result<(), Status> {
    let limit = call.method.max_request_bytes();
    if len > limit {
        let hint = call.method.message_size_hint();
        return Err(call.consumer.reject(LimitError::MessageTooLarge { limit, hint }));
    }
    Ok(())
}
