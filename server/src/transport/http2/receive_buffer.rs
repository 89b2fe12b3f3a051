//! Holds a request's bytes from their arrival until the handler reads them.
//!
//! Frames are taken from `h2` at once, and their memory is reserved. Small ones are joined, so that
//! they cost only their bytes. The flow-control window opens only as the handler reads.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use futures_util::stream;
use h2::{FlowControl, RecvStream};
use http_body::Frame;
use http_body_util::StreamBody;
use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;

use super::read_budget::ReadBudget;
use crate::context::create_cancelled_status;
use crate::resources::{MemoryConsumer, MemoryReservation};

/// Smaller frames are joined into chunks of about this size.
const MIN_CHUNK_BYTES: usize = 4 << 10;

struct ReceiveBuffer {
    consumer: Arc<MemoryConsumer>,
    chunks: VecDeque<Bytes>,
    /// The latest small frames, which come after `chunks`. The call's fixed memory covers them.
    partial_chunk: Vec<u8>,
    /// How the request has ended. Once this is set, any further frames are discarded.
    end_result: Option<Result<(), Status>>,
    read_waker: Option<Waker>,
}

/// Returns the body that the handler reads, and a future that receives the rest of the request,
/// unless all of it has arrived. The future must run in the connection's task, and fails if the
/// client resets the stream.
pub(super) fn buffer_request<'a>(
    consumer: &Arc<MemoryConsumer>,
    mut incoming: RecvStream,
    budget: &'a Mutex<ReadBudget>,
) -> (Body, Option<impl Future<Output = Result<(), h2::Error>> + use<'a>>) {
    let mut buffer = ReceiveBuffer {
        consumer: consumer.clone(),
        chunks: VecDeque::new(),
        partial_chunk: Vec::new(),
        end_result: None,
        read_waker: None,
    };
    let _ = buffer.poll_receive(&mut Context::from_waker(Waker::noop()), &mut incoming, budget);
    if buffer.end_result.is_some() {
        let frames = stream::poll_fn(move |context| buffer.poll_chunk(context).map_ok(Frame::data));
        return (Body::new(StreamBody::new(frames)), None);
    }

    let buffer = Arc::new(Mutex::new(buffer));
    let writer = BufferWriter(buffer.clone());
    let mut reader = BufferReader { buffer, flow_control: incoming.flow_control().clone() };
    let frames = stream::poll_fn(move |context| reader.poll_frame(context));
    let receive_task =
        poll_fn(move |context| writer.0.lock().poll_receive(context, &mut incoming, budget));
    (Body::new(StreamBody::new(frames)), Some(receive_task))
}

impl ReceiveBuffer {
    fn poll_receive(
        &mut self,
        context: &mut Context<'_>,
        incoming: &mut RecvStream,
        budget: &Mutex<ReadBudget>,
    ) -> Poll<Result<(), h2::Error>> {
        loop {
            let frame = ready!(incoming.poll_data(context));
            self.wake_reader();
            let Some(data) = frame.transpose()? else {
                self.end_result.get_or_insert(Ok(()));
                return Poll::Ready(Ok(()));
            };
            budget.lock().record_frame();
            if self.end_result.is_some() {
                release_window(incoming.flow_control());
            } else if let Err(status) = self.push_frame(data) {
                self.consumer.abort(status.clone());
                self.discard(Err(status));
            }
        }
    }

    fn push_frame(&mut self, data: Bytes) -> Result<(), Status> {
        if data.len() >= MIN_CHUNK_BYTES {
            self.flush_partial_chunk()?;
            return self.push_chunk(data);
        }
        // A small frame is copied, because it would keep all of `h2`'s read buffer allocated.
        self.partial_chunk.extend_from_slice(&data);
        if self.partial_chunk.len() >= MIN_CHUNK_BYTES {
            self.flush_partial_chunk()?;
        }
        Ok(())
    }

    fn flush_partial_chunk(&mut self) -> Result<(), Status> {
        if self.partial_chunk.is_empty() {
            return Ok(());
        }
        // The copy has no spare capacity.
        let chunk = Bytes::copy_from_slice(&mem::take(&mut self.partial_chunk));
        self.push_chunk(chunk)
    }

    fn push_chunk(&mut self, chunk: Bytes) -> Result<(), Status> {
        let reservation = MemoryReservation::try_new(&self.consumer, chunk.len())?;
        self.chunks.push_back(reservation.attach_to(chunk));
        Ok(())
    }

    fn poll_chunk(&mut self, context: &Context<'_>) -> Poll<Option<Result<Bytes, Status>>> {
        let chunk =
            self.chunks.pop_front().unwrap_or_else(|| mem::take(&mut self.partial_chunk).into());
        match &self.end_result {
            _ if !chunk.is_empty() => Poll::Ready(Some(Ok(chunk))),
            Some(end_result) => Poll::Ready(end_result.clone().err().map(Err)),
            None => {
                self.read_waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    /// Frees the buffered bytes, and ends the request with `end_result`.
    fn discard(&mut self, end_result: Result<(), Status>) {
        self.chunks = VecDeque::new();
        self.partial_chunk = Vec::new();
        self.end_result = Some(end_result);
        self.wake_reader();
    }

    fn wake_reader(&mut self) {
        if let Some(waker) = self.read_waker.take() {
            waker.wake();
        }
    }
}

struct BufferWriter(Arc<Mutex<ReceiveBuffer>>);

impl Drop for BufferWriter {
    /// A reader in a task of its own, as reflection's is, would otherwise wait forever.
    fn drop(&mut self) {
        let mut buffer = self.0.lock();
        if buffer.end_result.is_none() {
            buffer.consumer.abort(create_cancelled_status());
            // tonic would take CANCELLED for a clean end of the request.
            buffer.discard(Err(Status::aborted("the request stream was reset")));
        }
    }
}

struct BufferReader {
    buffer: Arc<Mutex<ReceiveBuffer>>,
    flow_control: FlowControl,
}

impl BufferReader {
    fn poll_frame(&mut self, context: &Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        self.buffer.lock().poll_chunk(context).map_ok(|chunk| {
            // This fails only if the stream was reset, which ends the call anyway.
            let _ = self.flow_control.release_capacity(chunk.len());
            Frame::data(chunk)
        })
    }
}

impl Drop for BufferReader {
    fn drop(&mut self) {
        self.buffer.lock().discard(Ok(()));
        release_window(&mut self.flow_control);
    }
}

/// Lets a discarded request continue, because its client may read no response until it has sent it all.
fn release_window(flow_control: &mut FlowControl) {
    let _ = flow_control.release_capacity(flow_control.used_capacity());
}
