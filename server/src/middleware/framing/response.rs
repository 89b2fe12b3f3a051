//! The response body that the transport sends: the messages that are ready, joined in one buffer
//! whose memory is reserved until it has been sent.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::Frame;
use tonic::Status;
use tonic::body::Body;

use crate::context::{CallContext, MESSAGE_PREFIX_BYTES};
use crate::method::Service;
use crate::resources::MemoryReservation;

/// Responses that are ready together share a buffer until it reaches this size.
const FLUSH_BYTES: usize = 32 << 10;

type FrameResult = Option<Result<Frame<Bytes>, Status>>;

pub(crate) struct ResponseFramer {
    call: Arc<CallContext>,
    body: Body,
    /// The trailers or the end of `body`, while the responses before it are being sent.
    body_end: Option<FrameResult>,
}

impl ResponseFramer {
    pub(crate) fn new(call: &Arc<CallContext>, body: Body) -> Self {
        Self { call: call.clone(), body, body_end: None }
    }

    /// Polls the handler while it has responses ready. The codec adds them to the call's buffer.
    fn fill_buffer(&mut self, context: &mut Context<'_>) {
        while self.body_end.is_none()
            && let Poll::Ready(frame) =
                http_body::Body::poll_frame(Pin::new(&mut self.body), context)
        {
            let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref())
            else {
                self.body_end = Some(frame);
                return;
            };
            self.call.metrics().messages_sent.inc_by(count_messages(data));
            let buffer = &mut self.call.codec_buffers.lock().responses;
            // Health and reflection use tonic's own codec, so their frames are the real messages.
            if self.call.method.service() != Service::Cubes {
                buffer.extend_from_slice(data);
            }
            if buffer.len() >= FLUSH_BYTES {
                return;
            }
        }
    }
}

impl http_body::Body for ResponseFramer {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<FrameResult> {
        self.fill_buffer(context);
        let buffer = mem::take(&mut self.call.codec_buffers.lock().responses);
        if buffer.is_empty() {
            return self.body_end.take().map_or(Poll::Pending, Poll::Ready);
        }
        let reservation = MemoryReservation::for_response(&self.call.consumer, buffer.capacity());
        Poll::Ready(Some(Ok(Frame::data(reservation.attach_to(buffer.into())))))
    }
}

/// tonic puts only whole messages in a frame.
fn count_messages(mut data: &[u8]) -> u64 {
    let mut count = 0;
    while let Some((&[_, len @ ..], rest)) = data.split_first_chunk::<MESSAGE_PREFIX_BYTES>() {
        data = rest.get(u32::from_be_bytes(len) as usize..).unwrap_or_default();
        count += 1;
    }
    count
}
