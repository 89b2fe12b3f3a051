//! The request body that tonic reads: one whole message at a time, with a timeout for a client that
//! stops sending.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Request;
use http_body::Frame;
use tonic::Status;
use tonic::body::Body;

use super::compression::{Compression, GRPC_ENCODING};
use super::message_reader::MessageReader;
use crate::context::{
    CallContext, MESSAGE_PREFIX_BYTES, create_shutdown_status, encode_message_prefix,
};
use crate::method::{RpcKind, Service};
use crate::resources::StalledOperation;
use crate::telemetry::Activity;

/// What tonic reads in place of a message that is in [`CallContext::codec_buffers`].
const EMPTY_MESSAGE: Bytes = Bytes::from_static(&[0; MESSAGE_PREFIX_BYTES]);

pub(crate) fn frame_request(
    call: &Arc<CallContext>,
    mut request: Request<Body>,
    compression: Option<Compression>,
) -> Request<Body> {
    if compression.is_some() {
        // tonic gets the messages decompressed.
        request.headers_mut().remove(GRPC_ENCODING);
    }
    request.map(|body| {
        Body::new(RequestFramer {
            call: call.clone(),
            body,
            unread_bytes: Bytes::new(),
            reader: MessageReader::new(compression),
            read_timeout: None,
        })
    })
}

struct RequestFramer {
    call: Arc<CallContext>,
    body: Body,
    /// The rest of the last frame of `body`.
    unread_bytes: Bytes,
    reader: MessageReader,
    /// Set while the call waits for its client to send.
    read_timeout: Option<BoxFuture<'static, Status>>,
}

impl http_body::Body for RequestFramer {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        loop {
            if let Some(message) = this.reader.read_message(&mut this.unread_bytes, &this.call)? {
                return Poll::Ready(Some(Ok(Frame::data(this.pass_to_codec(message)))));
            }
            match ready!(this.poll_data(context))? {
                Some(data) => this.unread_bytes = data,
                None if this.reader.is_between_messages() => return Poll::Ready(None),
                None => Err(Status::internal("the request ends inside a message"))?,
            }
        }
    }
}

impl RequestFramer {
    /// Returns the bytes that make tonic decode `message`.
    fn pass_to_codec(&self, message: Bytes) -> Bytes {
        self.call.metrics().messages_received.inc();
        self.call.stats.lock().request_count += 1;
        if self.call.method.service() == Service::Cubes {
            self.call.codec_buffers.lock().request = message;
            return EMPTY_MESSAGE;
        }
        // Health and reflection use tonic's own codec, and their requests are small.
        [&encode_message_prefix(message.len())[..], &message].concat().into()
    }

    fn poll_data(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Status>> {
        let call = &self.call;
        if let Poll::Ready(frame) = http_body::Body::poll_frame(Pin::new(&mut self.body), context) {
            if self.read_timeout.take().is_some() {
                call.stats.lock().set_activity(None);
            }
            return Poll::Ready(Ok(frame.transpose()?.and_then(|frame| frame.into_data().ok())));
        }
        let read_timeout = self.read_timeout.get_or_insert_with(|| {
            call.stats.lock().set_activity(Some(Activity::ReceiveWait));
            let is_between_cases = call.method.kind() == RpcKind::BidiStream
                && self.reader.is_between_messages()
                && !call.has_incomplete_case.load(Relaxed);
            wait_for_read_timeout(call.clone(), is_between_cases).boxed()
        });
        let status = ready!(read_timeout.poll_unpin(context));
        self.read_timeout = None;
        Poll::Ready(Err(status))
    }
}

/// Returns an error after `stall_timeout` without request data. Between cases, the input may be
/// interactive, so a stream only becomes idle, and waits until it is evicted or shutdown begins.
async fn wait_for_read_timeout(call: Arc<CallContext>, is_between_cases: bool) -> Status {
    if !is_between_cases {
        return call.wait_for_stall(StalledOperation::Send).await;
    }
    let idle = call.consumer.mark_idle_after_stall_timeout();
    call.server().drain_started.run_until_cancelled(idle).await;
    create_shutdown_status()
}
