//! Sends a response as fast as the client reads it, and ends a call that is aborted.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, SendStream};
use http::{HeaderMap, Response};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tonic::Status;
use tonic::body::Body;

use crate::context::CallContext;
use crate::method::RpcKind;
use crate::resources::{LimitError, StalledOperation, attach_drop_guard};
use crate::telemetry::Activity;

/// A response goes to `h2` in chunks of this size, a few at a time, which shows the client's progress.
const CHUNK_BYTES: usize = 64 << 10;
const MAX_CHUNKS_IN_FLIGHT: u32 = 4;

const SMALL_RESPONSE_BYTES: usize = 1 << 10;

pub(super) async fn send_response(
    call: &CallContext,
    mut responder: SendResponse<Bytes>,
    response: Pin<&mut impl Future<Output = Response<Body>>>,
) {
    let (head, body) = tokio::select! {
        biased;
        response = response => response.into_parts(),
        _ = poll_fn(|context| responder.poll_reset(context)) => return,
    };
    let is_end_stream = body.is_end_stream();
    let Ok(stream) = responder.send_response(Response::from_parts(head, ()), is_end_stream) else {
        return;
    };
    if is_end_stream {
        return;
    }
    let mut sender =
        ResponseSender { call, stream, chunk_permits: None, unsent_bytes: Bytes::new() };

    // Dropping the body drops the handler, and so frees its memory.
    let body_end = tokio::select! {
        biased;
        body_end = sender.send_body(body) => body_end,
        status = call.wait_for_abort() => Ok(BodyEnd::from_status(&status)),
    };
    let Ok(body_end) = body_end else { return };

    // The client may read the rest at any time, unless the call is evicted first.
    if let Some(LimitError::Stalled { .. }) = call.consumer.limit_error() {
        call.consumer.mark_idle();
    }
    tokio::select! {
        biased;
        _ = sender.finish(body_end) => {}
        never = call.consumer.mark_idle_after_stall_timeout() => never,
        () = call.consumer.wait_for_response_eviction() => sender.stream.send_reset(Reason::ENHANCE_YOUR_CALM),
    }
}

/// The client has reset the stream, or the connection has closed.
struct StreamClosed;

impl From<h2::Error> for StreamClosed {
    fn from(_: h2::Error) -> Self {
        Self
    }
}

/// The trailers, if the response has any. gRPC-Web and plain HTTP responses do not.
struct BodyEnd(Option<HeaderMap>);

impl BodyEnd {
    fn from_status(status: &Status) -> Self {
        let mut trailers = HeaderMap::new();
        Self(status.add_header(&mut trailers).ok().map(|()| trailers))
    }
}

struct ResponseSender<'a> {
    call: &'a CallContext,
    stream: SendStream<Bytes>,
    /// Each chunk that `h2` has not written yet holds one. It is created for the first chunk.
    chunk_permits: Option<Arc<Semaphore>>,
    unsent_bytes: Bytes,
}

impl ResponseSender<'_> {
    /// Sends the data of `body`, until it ends or the client stalls.
    async fn send_body(&mut self, mut body: Body) -> Result<BodyEnd, StreamClosed> {
        loop {
            let frame = tokio::select! {
                biased;
                frame = body.frame() => frame,
                _ = poll_fn(|context| self.stream.poll_reset(context)) => return Err(StreamClosed),
            };
            self.unsent_bytes = match frame.map(|frame| frame.map(|frame| frame.into_data())) {
                Some(Ok(Ok(data))) => data,
                Some(Ok(Err(frame))) => return Ok(BodyEnd(frame.into_trailers().ok())),
                Some(Err(status)) => return Ok(BodyEnd::from_status(&status)),
                None => return Ok(BodyEnd(None)),
            };
            if self.try_reserve_send_capacity() {
                self.stream.send_data(mem::take(&mut self.unsent_bytes), false)?;
                continue;
            }

            let call = self.call;
            let previous_activity = call.stats.lock().set_activity(Some(Activity::SendWait));
            while !self.unsent_bytes.is_empty() {
                tokio::select! {
                    biased;
                    result = self.send_chunk() => result?,
                    // Boxed only when the chunk has to wait.
                    status = async { Box::pin(call.wait_for_stall(StalledOperation::Read)).await } => {
                        call.consumer.abort(status);
                        return Ok(BodyEnd::from_status(&call.consumer.wait_for_abort().await));
                    }
                }
            }
            call.stats.lock().set_activity(previous_activity);
        }
    }

    /// A unary call need not wait for a small response to be written, if it fits the client's window.
    fn try_reserve_send_capacity(&mut self) -> bool {
        let len = self.unsent_bytes.len();
        if len > SMALL_RESPONSE_BYTES || self.call.method.kind() != RpcKind::Unary {
            return false;
        }
        self.stream.reserve_capacity(len);
        self.stream.capacity() >= len
    }

    /// Sends the rest of the data and the trailers, and waits until `h2` has written all chunks.
    async fn finish(&mut self, BodyEnd(trailers): BodyEnd) -> Result<(), StreamClosed> {
        while !self.unsent_bytes.is_empty() {
            self.send_chunk().await?;
        }
        match trailers {
            Some(trailers) => self.stream.send_trailers(trailers)?,
            None => self.stream.send_data(Bytes::new(), true)?,
        }
        if let Some(permits) = &self.chunk_permits {
            let _ = permits.acquire_many(MAX_CHUNKS_IN_FLIGHT).await;
        }
        Ok(())
    }

    async fn send_chunk(&mut self) -> Result<(), StreamClosed> {
        let permits = self
            .chunk_permits
            .get_or_insert_with(|| Arc::new(Semaphore::new(MAX_CHUNKS_IN_FLIGHT as usize)));
        let permit = permits.clone().acquire_owned().await;
        let chunk = self.unsent_bytes.split_to(self.unsent_bytes.len().min(CHUNK_BYTES));
        // `h2` drops a chunk when it has written it, which returns the permit.
        Ok(self.stream.send_data(attach_drop_guard(chunk, permit), false)?)
    }
}
