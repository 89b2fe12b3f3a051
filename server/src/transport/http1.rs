//! HTTP/1.1, for browsers and for the metrics port.

use std::convert::Infallible;

use futures_util::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::body::Body;

const MAX_BUFFER_BYTES: usize = 32 << 10;

/// The connection closes after one request, so it needs no idle timeout.
pub(super) async fn serve_one_request<F: Future<Output = Response<Body>>>(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    handle_request: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(|request| handle_request(request).map(Ok::<_, Infallible>));
    let mut builder = Builder::new();
    builder.keep_alive(false).max_buf_size(MAX_BUFFER_BYTES);
    // An error means that the peer sent something other than HTTP, or has disconnected.
    let _ = builder.serve_connection(TokioIo::new(socket), service).await;
}
