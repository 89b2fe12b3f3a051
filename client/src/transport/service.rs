//! The HTTP service on which tonic's generated clients send their RPCs.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream;
use h2::{RecvStream, SendStream};
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Uri};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::body::Body;
use tonic::metadata::MetadataMap;

use super::connection::Connection;
use crate::failure::Failure;

const CLIENT_USER_AGENT: &str = concat!("cubes-client/", env!("CARGO_PKG_VERSION"));

/// How long one attempt may receive nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    /// While it connects, and while it waits for the response headers.
    pub(crate) first_response: Duration,
    /// After the response headers.
    pub(crate) idle: Duration,
}

/// A connection, with the timeouts of one attempt.
#[derive(Clone)]
pub(crate) struct Transport {
    pub(crate) connection: Arc<Connection>,
    pub(crate) timeouts: Timeouts,
}

impl Transport {
    /// The scheme and the authority that the generated client must use.
    pub(crate) fn origin(&self) -> Uri {
        self.connection.origin.clone()
    }

    async fn send_request(self, request: Request<Body>) -> Result<Response<Body>, Failure> {
        let started_at = Instant::now();
        let (mut head, body) = request.into_parts();
        head.headers.insert(USER_AGENT, HeaderValue::from_static(CLIENT_USER_AGENT));
        let mut sender = self.connection.sender.clone();
        let (response, send_stream) = sender.send_request(Request::from_parts(head, ()), false)?;
        let upload = AbortOnDropHandle::new(tokio::spawn(send_body(body, send_stream)));

        let response = self.apply_timeout(self.timeouts.first_response, response).await?;
        self.connection.record_round_trip(started_at);
        if !is_grpc(&response) {
            return Err(Failure::from_http_status(response.status()));
        }
        let (mut head, stream) = response.into_parts();
        head.headers = remove_invalid_details(head.headers);
        let reader = ResponseReader { transport: self, stream, _upload: upload };
        let frames = stream::try_unfold(reader, ResponseReader::read_frame);
        Ok(Response::from_parts(head, Body::new(StreamBody::new(frames))))
    }

    async fn apply_timeout<T>(
        &self,
        timeout: Duration,
        receive: impl Future<Output = Result<T, h2::Error>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            result = receive => Ok(result?),
            () = self.connection.wait_for_timeout(timeout) => {
                Err(Failure::from_timeout(timeout, self.timeouts.idle))
            }
        }
    }
}

impl tower::Service<Request<Body>> for Transport {
    type Response = Response<Body>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Response<Body>, Failure>>;

    /// h2 queues a stream that exceeds the server's limit.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.clone().send_request(request))
    }
}

/// Sends `body` as fast as flow control allows. It returns `None` if the stream has failed, which
/// the response reports.
async fn send_body(mut body: Body, mut stream: SendStream<Bytes>) -> Option<()> {
    while let Some(frame) = body.frame().await {
        let data = frame.ok()?.into_data().ok()?;
        // h2 would buffer any amount, so wait until it has sent most of the previous frame.
        stream.reserve_capacity(1);
        while stream.capacity() == 0 {
            poll_fn(|context| stream.poll_capacity(context)).await?.ok()?;
        }
        stream.send_data(data, false).ok()?;
    }
    stream.send_data(Bytes::new(), true).ok()
}

/// Dropping it cancels the RPC.
struct ResponseReader {
    transport: Transport,
    stream: RecvStream,
    _upload: AbortOnDropHandle<Option<()>>,
}

impl ResponseReader {
    async fn read_frame(mut self) -> Result<Option<(Frame<Bytes>, Self)>, Failure> {
        let Self { transport, stream, .. } = &mut self;
        let receive_frame = async {
            let Some(data) = stream.data().await.transpose()? else {
                return Ok(stream
                    .trailers()
                    .await?
                    .map(remove_invalid_details)
                    .map(Frame::trailers));
            };
            stream.flow_control().release_capacity(data.len())?;
            Ok(Some(Frame::data(data)))
        };
        let frame = transport.apply_timeout(transport.timeouts.idle, receive_frame).await?;
        Ok(frame.map(|frame| (frame, self)))
    }
}

/// tonic would decode a proxy's error page as gRPC messages.
fn is_grpc<B>(response: &Response<B>) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    let has_grpc_body = response.status() == StatusCode::OK
        && content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"));
    has_grpc_body || response.headers().contains_key(Status::GRPC_STATUS)
}

/// tonic panics if the status details are not base64. See grpc/grpc-rust issue 2618.
fn remove_invalid_details(headers: HeaderMap) -> HeaderMap {
    const DETAILS_KEY: &str = "grpc-status-details-bin";
    let mut metadata = MetadataMap::from_headers(headers);
    if metadata.get_bin(DETAILS_KEY).is_some_and(|details| details.to_bytes().is_err()) {
        metadata.remove_bin(DETAILS_KEY);
    }
    metadata.into_headers()
}
