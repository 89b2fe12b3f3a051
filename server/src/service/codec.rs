//! The tonic codec of the generated service. It reads and writes [`CallContext::codec_buffers`] in place
//! of tonic's buffers, and reserves the memory of each request as it decodes.

use std::marker::PhantomData;
use std::sync::Arc;

use cubes_proto::direct::{DecodeRequest, EncodeResponse};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::context::{CallContext, MESSAGE_PREFIX_BYTES};
use crate::resources::{MemoryReservation, Reserved};

pub(crate) struct Codec<Response, Request> {
    call: Arc<CallContext>,
    message_types: PhantomData<fn(Response) -> Request>,
}

impl<Response, Request> Default for Codec<Response, Request> {
    fn default() -> Self {
        Self { call: CallContext::current(), message_types: PhantomData }
    }
}

impl<Response, Request> tonic::codec::Codec for Codec<Response, Reserved<Request>>
where
    Response: EncodeResponse + Send + 'static,
    Request: DecodeRequest + Send + 'static,
{
    type Encode = Response;
    type Decode = Reserved<Request>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

/// tonic's buffers hold only the prefix of an empty message, and it yields each response at once.
fn create_buffer_settings() -> BufferSettings {
    BufferSettings::new(MESSAGE_PREFIX_BYTES, 0)
}

impl<Response: EncodeResponse, Request> Encoder for Codec<Response, Request> {
    type Item = Response;
    type Error = Status;

    fn encode(&mut self, response: Response, _: &mut EncodeBuf<'_>) -> Result<(), Status> {
        self.call.codec_buffers.lock().push_response(|buffer| response.encode(buffer));
        Ok(())
    }

    fn buffer_settings(&self) -> BufferSettings {
        create_buffer_settings()
    }
}

impl<Response, Request: DecodeRequest> Decoder for Codec<Response, Reserved<Request>> {
    type Item = Reserved<Request>;
    type Error = Status;

    fn decode(&mut self, _: &mut DecodeBuf<'_>) -> Result<Option<Self::Item>, Status> {
        let message = self.call.codec_buffers.lock().take_request();
        let mut reservation = MemoryReservation::new(&self.call.consumer);
        let mut allocated_bytes = 0;
        let request = Request::decode(message, &mut |size| {
            allocated_bytes += size;
            reservation.try_grow_to(allocated_bytes)
        })?;
        reservation.resize(request.memory());
        Ok(Some(Reserved::new(request, reservation)))
    }

    fn buffer_settings(&self) -> BufferSettings {
        create_buffer_settings()
    }
}
