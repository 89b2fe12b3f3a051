//! One HTTP/2 connection, and the detection of a stream that has timed out on it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use cubes_proto::CONNECTION_WINDOW;
use h2::client::SendRequest;
use http::Uri;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::time::{Instant, sleep_until};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::socket::{ByteStream, Dialer, Socket};
use crate::failure::Failure;

/// It holds a whole response, so that a server seldom waits for a window update.
const STREAM_WINDOW: u32 = 1 << 20;

const MAX_HEADER_LIST_BYTES: u32 = 16 << 10;

/// The limit on streams until the server's settings arrive. RFC 9113 recommends no lower limit.
const INITIAL_MAX_STREAMS: usize = 100;

/// Opens connections to the addresses of one target.
pub(crate) struct Connector {
    pub(crate) origin: Uri,
    pub(crate) tls: Option<(TlsConnector, ServerName<'static>)>,
    pub(crate) dialer: Dialer,
}

impl Connector {
    /// Calls `on_dialed` when `address` has accepted the connection, before any handshake.
    pub(crate) async fn connect(
        &self,
        address: SocketAddr,
        on_dialed: impl FnOnce(),
    ) -> Result<Connection, Failure> {
        let stream = (self.dialer)(address).await?;
        on_dialed();
        let last_read_at = Arc::new(Mutex::new(Instant::now()));
        let socket = Socket { stream, last_read_at: last_read_at.clone() };
        let stream: Box<dyn ByteStream> = match &self.tls {
            Some((tls, server_name)) => Box::new(tls.connect(server_name.clone(), socket).await?),
            None => Box::new(socket),
        };
        let (sender, driver) = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(STREAM_WINDOW / 4)
            .max_send_buffer_size(STREAM_WINDOW as usize)
            .max_header_list_size(MAX_HEADER_LIST_BYTES)
            .initial_max_send_streams(INITIAL_MAX_STREAMS)
            .enable_push(false)
            .handshake(stream)
            .await?;
        Ok(Connection {
            origin: self.origin.clone(),
            sender,
            last_read_at,
            newest_round_trip_start: Mutex::new(None),
            has_timed_out: AtomicBool::new(false),
            _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
        })
    }
}

/// The socket closes when this is dropped.
pub(crate) struct Connection {
    pub(super) origin: Uri,
    pub(super) sender: SendRequest<Bytes>,
    last_read_at: Arc<Mutex<Instant>>,
    /// When the newest stream that has received response headers started.
    newest_round_trip_start: Mutex<Option<Instant>>,
    has_timed_out: AtomicBool,
    /// Its error also reaches every stream.
    _driver: AbortOnDropHandle<Result<(), h2::Error>>,
}

impl Connection {
    /// Whether it accepts new streams. It does not after GOAWAY, an error or a timeout.
    pub(crate) fn is_usable(&self) -> bool {
        let readiness = self.sender.clone().poll_ready(&mut Context::from_waker(Waker::noop()));
        !self.has_timed_out.load(Ordering::Relaxed) && !matches!(readiness, Poll::Ready(Err(_)))
    }

    /// Records that a stream that started at `started_at` has received response headers.
    pub(super) fn record_round_trip(&self, started_at: Instant) {
        let mut newest = self.newest_round_trip_start.lock();
        *newest = newest.max(Some(started_at));
    }

    /// Completes when a stream that receives nothing from now on has timed out.
    ///
    /// On a slow link, the stream may be queued behind others, so any byte on the connection
    /// extends `timeout`. That stops once a stream that started after the timeout has made a round
    /// trip, which rules out a queue. A proxy has then routed this stream to a frozen replica.
    pub(super) async fn wait_for_timeout(&self, timeout: Duration) {
        let stream_deadline = Instant::now() + timeout;
        let mut deadline = stream_deadline;
        loop {
            sleep_until(deadline).await;
            deadline = *self.last_read_at.lock() + timeout;
            let has_newer_round_trip =
                *self.newest_round_trip_start.lock() >= Some(stream_deadline);
            if deadline <= Instant::now() || has_newer_round_trip {
                self.has_timed_out.store(true, Ordering::Relaxed);
                return;
            }
        }
    }
}
