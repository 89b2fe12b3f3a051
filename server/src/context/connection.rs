//! What the calls of one connection share.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::idle_timer::IdleTimer;
use super::server::ServerContext;
use crate::resources::{MemoryConsumer, PermitKind};
use crate::telemetry::LogKind;

/// The fixed memory of a connection: its task, its write buffer and its header tables.
const CONNECTION_BYTES: usize = 32 << 10;
const TLS_BYTES: usize = 16 << 10;

/// Reading or writing this much counts as progress. Pings and heartbeats take long to reach it.
const PROGRESS_BYTES: usize = 16 << 10;

pub(crate) struct ConnectionContext {
    pub(crate) server: Arc<ServerContext>,
    pub(crate) peer_address: SocketAddr,
    pub(crate) consumer: Arc<MemoryConsumer>,
    /// The connection was accepted without a permit, so it may only run health checks.
    pub(crate) is_over_limit: bool,
    transferred_bytes: AtomicUsize,
    progress_timer: IdleTimer,
}

impl ConnectionContext {
    /// Tries to take a permit for a new connection.
    pub(crate) fn admit(server: &Arc<ServerContext>, peer_address: SocketAddr) -> Arc<Self> {
        let consumer = server.pool.register(None);
        let fixed_bytes =
            CONNECTION_BYTES + if server.config.tls.is_some() { TLS_BYTES } else { 0 };
        let admission = consumer.try_admit(PermitKind::Connection, fixed_bytes);
        let connection = Arc::new(Self {
            server: server.clone(),
            peer_address,
            consumer,
            is_over_limit: admission.is_err(),
            transferred_bytes: AtomicUsize::new(0),
            progress_timer: IdleTimer::default(),
        });
        if let Err(status) = admission {
            connection.log_warning(
                LogKind::Connection,
                "connection over the limit",
                status.message(),
            );
            connection.consumer.abort(status);
        }
        connection
    }

    /// Counts bytes that were read or written. Returns whether they reach the next [`PROGRESS_BYTES`].
    pub(crate) fn record_transfer(&self, byte_count: usize) -> bool {
        let previous_total = self.transferred_bytes.fetch_add(byte_count, Relaxed);
        let is_progress = previous_total % PROGRESS_BYTES + byte_count >= PROGRESS_BYTES;
        if is_progress {
            self.progress_timer.reset();
        }
        is_progress
    }

    /// Completes when the connection has made no progress for `timeout`.
    pub(crate) async fn wait_for_no_progress(&self, timeout: Duration) {
        self.progress_timer.wait_for_timeout(timeout).await;
    }

    /// Logs a warning with the peer's address, within the rate limit of `kind`.
    pub(crate) fn log_warning(&self, kind: LogKind, message: &str, error: &str) {
        if self.server.log_limiter.try_acquire(kind) {
            tracing::warn!(peer = %self.peer_address, error, "{message}");
        }
    }
}
