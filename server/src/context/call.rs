//! What the transport, the middleware and the handler of one call share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures_util::future::OptionFuture;
use http::Request;
use parking_lot::Mutex;
use tokio::task::coop;
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::codec_buffers::CodecBuffers;
use super::connection::ConnectionContext;
use super::deadline::parse_deadline;
use super::server::ServerContext;
use crate::method::{Method, RpcKind};
use crate::resources::{MemoryConsumer, StalledOperation};
use crate::telemetry::{CallStats, MethodMetrics};

tokio::task_local! {
    static CURRENT_CALL: Arc<CallContext>;
}

pub(crate) struct CallContext {
    pub(crate) connection: Arc<ConnectionContext>,
    pub(crate) method: Method,
    pub(crate) consumer: Arc<MemoryConsumer>,
    pub(crate) codec_buffers: Mutex<CodecBuffers>,
    pub(crate) stats: Mutex<CallStats>,
    /// Set while a stream has an incomplete case. Only between cases may its client be idle.
    pub(crate) has_incomplete_case: AtomicBool,
    /// The client's deadline, which covers the whole of a stream.
    deadline: Option<Instant>,
}

impl CallContext {
    pub(crate) fn new<B>(connection: &Arc<ConnectionContext>, request: &Request<B>) -> Arc<Self> {
        Arc::new(Self {
            connection: connection.clone(),
            method: Method::from_path(request.uri().path()),
            consumer: connection.server.pool.register(Some(&connection.consumer)),
            codec_buffers: Mutex::default(),
            stats: Mutex::default(),
            has_incomplete_case: AtomicBool::new(false),
            deadline: parse_deadline(request.headers()),
        })
    }

    /// Runs `future` with this call as the [`current`](Self::current) one. A request extension would
    /// not reach the codec, which tonic creates with no arguments.
    pub(crate) fn scope<F: Future>(self: &Arc<Self>, future: F) -> impl Future<Output = F::Output> {
        CURRENT_CALL.scope(self.clone(), future)
    }

    /// Panics outside of [`scope`](Self::scope), in which the router runs every handler.
    pub(crate) fn current() -> Arc<Self> {
        CURRENT_CALL.get()
    }

    pub(crate) fn server(&self) -> &ServerContext {
        &self.connection.server
    }

    pub(crate) fn metrics(&self) -> &MethodMetrics {
        self.server().metrics.for_method(self.method)
    }

    pub(crate) fn record_solved_cubes(&self, cube_count: usize) {
        self.stats.lock().cube_count += cube_count as u64;
        self.server().metrics.solved_cubes.inc_by(cube_count as u64);
    }

    /// Returns the call's status when it is evicted, its deadline expires, or the drain timeout does.
    pub(crate) async fn wait_for_abort(&self) -> Status {
        let wait = async {
            let is_health_watch = self.method.kind() == RpcKind::ServerStream;
            let status = tokio::select! {
                biased;
                status = self.consumer.wait_for_abort() => status,
                Some(()) = OptionFuture::from(self.deadline.map(sleep_until)) => {
                    Status::deadline_exceeded("the deadline in grpc-timeout expired")
                }
                () = self.server().drain_expired.cancelled() => create_shutdown_status(),
                never = self.consumer.mark_idle_after_stall_timeout(), if is_health_watch => never,
            };
            self.consumer.abort(status.clone());
            status
        };
        // Boxed, so that a call that never waits does not carry the timers. Unconstrained, because a
        // busy handler in the same task uses up the whole cooperative budget.
        Box::pin(coop::unconstrained(wait)).await
    }

    /// Returns an error when the connection has made no progress for `stall_timeout`. While it does
    /// make progress, the call may be waiting behind other data, so it is only marked idle.
    pub(crate) async fn wait_for_stall(&self, operation: StalledOperation) -> Status {
        tokio::select! {
            biased;
            () = self.connection.wait_for_no_progress(self.server().config.stall_timeout) => {
                self.consumer.reject_as_stalled(operation)
            }
            never = self.consumer.mark_idle_after_stall_timeout() => never,
        }
    }
}

pub(crate) fn create_shutdown_status() -> Status {
    Status::unavailable("the server is shutting down: send the unanswered cases again")
}

pub(crate) fn create_cancelled_status() -> Status {
    Status::cancelled("the client cancelled the call or disconnected")
}
