//! One connection: its TLS handshake, the choice of HTTP version, and its close.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::{InspectReader, InspectWriter};
use tonic::body::Body;

use super::close::close_gracefully;
use super::{http1, http2};
use crate::context::{CallContext, ConnectionContext};
use crate::middleware::Router;
use crate::telemetry::LogKind;

/// The first byte that a TLS client sends.
const TLS_HANDSHAKE_RECORD: u8 = 22;

/// How long a connection stays open without a permit. It is enough for a handshake and a short call.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

pub(super) async fn serve(
    connection: Arc<ConnectionContext>,
    router: Arc<Router>,
    mut socket: TcpStream,
) {
    let serve_and_close = async {
        if serve_socket(&connection, &router, &mut socket).await.is_some() {
            let _ = timeout(connection.server.config.stall_timeout, close_gracefully(socket)).await;
        }
    };
    let grace_period_end = async {
        connection.consumer.wait_for_abort().await;
        sleep(GRACE_PERIOD).await;
    };
    tokio::select! {
        biased;
        () = serve_and_close => {}
        () = grace_period_end => {}
    }
}

/// Returns `None` if the handshake did not finish, so that there is no response to lose. Each branch
/// is boxed, so that a connection holds the state of only the one that it takes.
async fn serve_socket(
    connection: &Arc<ConnectionContext>,
    router: &Arc<Router>,
    socket: &mut TcpStream,
) -> Option<()> {
    // Port probes connect and close without a byte, and are not logged.
    let mut first_bytes = [0; 3];
    let Ok(len @ 1..) = connection.server.run_handshake_step(socket.peek(&mut first_bytes)).await?
    else {
        return None;
    };
    let first_bytes = &first_bytes[..len];
    match connection.server.credentials.tls_acceptor() {
        Some(acceptor) => {
            Box::pin(serve_tls(connection, router, acceptor, socket, first_bytes)).await
        }
        None => serve_http(connection, router, socket, has_http2_preface(first_bytes)).await,
    }
}

async fn serve_tls(
    connection: &Arc<ConnectionContext>,
    router: &Arc<Router>,
    acceptor: TlsAcceptor,
    socket: &mut TcpStream,
    first_bytes: &[u8],
) -> Option<()> {
    let server = &connection.server;
    let error = match server.run_handshake_step(acceptor.accept(socket)).await {
        Some(Ok(mut stream)) => {
            // ALPN cannot decide this, because some proxies offer none.
            let is_http2 =
                has_http2_preface(server.run_handshake_step(stream.fill_buf()).await?.ok()?);
            return serve_http(connection, router, stream, is_http2).await;
        }
        Some(Err(error)) if first_bytes.starts_with(&[TLS_HANDSHAKE_RECORD]) => error.to_string(),
        Some(Err(_)) => "the client did not use TLS".to_owned(),
        None => "it exceeded --stall-timeout, or the server is shutting down".to_owned(),
    };
    connection.log_warning(LogKind::Handshake, "TLS handshake failed", &error);
    None
}

fn has_http2_preface(first_bytes: &[u8]) -> bool {
    first_bytes.iter().zip(b"PRI").all(|(byte, expected)| byte == expected)
}

async fn serve_http(
    connection: &Arc<ConnectionContext>,
    router: &Arc<Router>,
    socket: impl AsyncRead + AsyncWrite + Unpin,
    is_http2: bool,
) -> Option<()> {
    if is_http2 {
        return Box::pin(http2::serve(connection, router, socket)).await;
    }
    let is_handler_running = &AtomicBool::new(false);
    let handle_request = |request: http::Request<_>| async move {
        let call = CallContext::new(connection, &request);
        is_handler_running.store(true, Relaxed);
        let response = router.handle_request(&call, request.map(Body::new)).await;
        is_handler_running.store(false, Relaxed);
        response
    };
    // A running handler has its own timeout for the request, and may be waiting in the queue.
    let wait_for_stall = async {
        loop {
            // The second `stall_timeout` lets a stalled client read its error.
            connection.wait_for_no_progress(2 * connection.server.config.stall_timeout).await;
            if !is_handler_running.load(Relaxed) {
                return;
            }
        }
    };
    let record_transfer = |bytes: &[u8]| _ = connection.record_transfer(bytes.len());
    let socket = InspectReader::new(InspectWriter::new(socket, record_transfer), record_transfer);
    tokio::select! {
        biased;
        () = Box::pin(http1::serve_one_request(socket, handle_request)) => Some(()),
        () = wait_for_stall => None,
    }
}
