//! One HTTP/2 connection: it accepts calls, sends keepalive pings, and decides when to close.
//!
//! This uses `h2` directly, in place of tonic's transport. That is the only way to reserve memory for
//! the requests that HTTP/2 has buffered, and to abort one stream whose client has stopped reading.

mod header_block;
mod read_budget;
mod receive_buffer;
mod response_sender;
mod settings;
mod throttled_socket;

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use h2::server::SendResponse;
use h2::{Ping, PingPong, Reason, RecvStream};
use http::Request;
use parking_lot::Mutex;
use read_budget::ReadBudget;
use settings::{MAX_RESET_STREAMS, MIN_STREAM_WINDOW};
use throttled_socket::ThrottledSocket;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::context::{CallContext, ConnectionContext, IdleTimer};
use crate::method::RpcKind;
use crate::middleware::Router;
use crate::resources::{MemoryReservation, PermitKind};
use crate::telemetry::LogKind;

/// `h2`'s tables of streams and of outgoing frames never shrink. They take this much for each call.
const TABLE_BYTES_PER_CALL: usize = 1 << 10;

/// A connection without a permit accepts calls for this long.
const OVER_LIMIT_MAX_AGE: Duration = Duration::from_secs(1);

/// Returns `None` if the handshake did not finish.
pub(super) async fn serve(
    context: &Arc<ConnectionContext>,
    router: &Arc<Router>,
    socket: impl AsyncRead + AsyncWrite + Unpin,
) -> Option<()> {
    let read_budget = Mutex::new(ReadBudget::default());
    let idle_timer = IdleTimer::default();
    let handshake =
        settings::create_builder().handshake(ThrottledSocket::new(socket, &read_budget));
    let mut h2 = context.server.run_handshake_step(handshake).await?.ok()?;
    let mut connection = Http2Connection {
        ping_pong: h2.ping_pong()?,
        h2,
        context,
        router,
        calls: FuturesUnordered::new(),
        read_budget: &read_budget,
        idle_timer: &idle_timer,
        peak_call_count: 0,
        reservation: MemoryReservation::new(&context.consumer),
        stream_window: MIN_STREAM_WINDOW,
        early_reset_count: 0,
        is_keepalive_pending: false,
    };
    connection.run().await;
    Some(())
}

struct Http2Connection<'a, S> {
    h2: h2::server::Connection<ThrottledSocket<'a, S>, Bytes>,
    ping_pong: PingPong,
    context: &'a Arc<ConnectionContext>,
    router: &'a Arc<Router>,
    calls: FuturesUnordered<BoxFuture<'a, Result<(), h2::Error>>>,
    read_budget: &'a Mutex<ReadBudget>,
    /// Reset while the connection has calls.
    idle_timer: &'a IdleTimer,
    peak_call_count: usize,
    /// For the buffers and tables that `h2` has grown.
    reservation: MemoryReservation,
    stream_window: u32,
    /// The calls that were cancelled before they could start, since a call last ran to its end.
    early_reset_count: usize,
    /// Set from a ping until any input or progress. On a slow link, the ping waits behind responses.
    is_keepalive_pending: bool,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Http2Connection<'a, S> {
    /// After GOAWAY, `h2` closes the connection when the peer has replied and the last response is
    /// written.
    async fn run(&mut self) {
        let stall_timeout = self.context.server.config.stall_timeout;
        let mut drain_signal = pin!(wait_for_drain_signal(self.context).fuse());
        let mut idle_timeout = pin!(self.idle_timer.wait_for_timeout(stall_timeout).fuse());
        let mut keepalive_timer = pin!(sleep(stall_timeout));
        loop {
            tokio::select! {
                biased;
                () = poll_fn(|context| self.poll_two_rounds(context)) => return,
                () = &mut drain_signal => self.h2.graceful_shutdown(),
                () = &mut idle_timeout => {
                    self.h2.graceful_shutdown();
                    self.context.consumer.mark_idle();
                }
                () = &mut keepalive_timer => {
                    if self.is_keepalive_pending {
                        return self.disconnect_dead_peer();
                    }
                    self.send_keepalive();
                    keepalive_timer.set(sleep(stall_timeout));
                }
            }
        }
    }

    fn send_keepalive(&mut self) {
        // Discard the last pong, so that `h2` allows another ping.
        let _ = poll_fn(|context| self.ping_pong.poll_pong(context)).now_or_never();
        let _ = self.ping_pong.send_ping(Ping::opaque());
        self.is_keepalive_pending = true;
    }

    fn disconnect_dead_peer(&mut self) {
        // The GOAWAY is written if it fits in the socket's buffer.
        self.h2.abrupt_shutdown(Reason::NO_ERROR);
        poll_fn(|context| self.h2.poll_closed(context)).now_or_never();
        self.context.consumer.mark_idle();
    }

    /// The second round writes the responses of the first, which would otherwise wait for the other
    /// tasks of this thread.
    fn poll_two_rounds(&mut self, context: &mut Context<'_>) -> Poll<()> {
        match self.poll_round(context) {
            Poll::Pending => self.poll_round(context),
            closed => closed,
        }
    }

    /// Reads up to the budget, and lets the calls take the frames. Completes when the connection ends.
    fn poll_round(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while let Poll::Ready(accepted) = self.h2.poll_accept(context) {
            match accepted {
                Some(Ok((request, responder))) => self.accept_call(request, responder, context),
                Some(Err(error)) if error.is_library() => {
                    self.log_close(&error.to_string());
                    return Poll::Ready(());
                }
                _ => return Poll::Ready(()),
            }
        }
        self.peak_call_count = self.peak_call_count.max(self.calls.len());
        if !self.calls.is_empty() {
            self.idle_timer.reset();
        }
        while let Poll::Ready(Some(result)) = self.calls.poll_next_unpin(context) {
            if result.is_ok() {
                self.early_reset_count = 0;
            }
        }

        let round = self.read_budget.lock().finish_round();
        let is_progress = self.context.record_transfer(round.read_bytes + round.written_bytes);
        if is_progress || round.read_bytes > 0 {
            self.is_keepalive_pending = false;
        }
        if round.has_large_frames() {
            self.resize_stream_window();
        }
        match self.update_reservation() {
            Ok(()) => Poll::Pending,
            Err(status) => {
                self.log_close(status.message());
                Poll::Ready(())
            }
        }
    }

    fn update_reservation(&mut self) -> Result<(), tonic::Status> {
        let table_bytes = TABLE_BYTES_PER_CALL * self.peak_call_count.next_power_of_two();
        let bytes = self.read_budget.lock().buffered_bytes() + table_bytes;
        // A connection without a permit is about to close, and its health checks must not fail.
        if self.context.consumer.abort_status().is_none() {
            self.reservation.try_grow_to(bytes)?;
        }
        self.reservation.resize(bytes);
        Ok(())
    }

    fn log_close(&self, error: &str) {
        self.context.log_warning(LogKind::Connection, "closing a connection", error);
    }

    fn resize_stream_window(&mut self) {
        let pool = &self.context.server.pool;
        let window = settings::compute_stream_window(
            pool.max_memory(),
            pool.used_permit_count(PermitKind::Call),
        );
        // This fails until the peer has acknowledged the last change, and is tried again later.
        if window != self.stream_window && self.h2.set_initial_window_size(window).is_ok() {
            self.stream_window = window;
        }
    }

    fn accept_call(
        &mut self,
        request: Request<RecvStream>,
        mut responder: SendResponse<Bytes>,
        context: &mut Context<'_>,
    ) {
        self.read_budget.lock().record_frame();
        if responder.poll_reset(context).is_pending() {
            self.calls.push(self.start_call(request, responder));
            return;
        }
        // `h2` counts these too, but only within a round.
        self.early_reset_count += 1;
        if self.early_reset_count == MAX_RESET_STREAMS {
            self.log_close("too many streams were reset before they started");
            self.h2.abrupt_shutdown(Reason::ENHANCE_YOUR_CALM);
        }
    }

    /// The future runs until the response is sent. It fails if the client resets an incomplete request.
    fn start_call(
        &self,
        request: Request<RecvStream>,
        responder: SendResponse<Bytes>,
    ) -> BoxFuture<'a, Result<(), h2::Error>> {
        let call = CallContext::new(self.context, &request);
        let (head, incoming) = request.into_parts();
        let (body, receive_task) =
            receive_buffer::buffer_request(&call.consumer, incoming, self.read_budget);
        let request = Request::from_parts(head, body);
        let router = self.router.clone();
        let is_stream = call.method.kind() == RpcKind::BidiStream;
        // The large futures are pinned where they are made, because copying them takes time.
        let mut respond_task = async move {
            let response = pin!(router.handle_request(&call, request));
            response_sender::send_response(&call, responder, response).await;
            Ok(())
        }
        .boxed();
        if is_stream {
            // A task for each stream lets one connection use every core.
            respond_task =
                AbortOnDropHandle::new(tokio::spawn(respond_task)).map(|_| Ok(())).boxed();
        }
        let Some(receive_task) = receive_task else { return respond_task };
        Box::pin(async {
            tokio::select! {
                biased;
                // `fuse` drops the finished task, and with it any trailers that `h2` has decoded.
                Err(reset) = receive_task.fuse() => Err(reset),
                result = respond_task => result,
            }
        })
    }
}

/// Completes when the connection should accept no new calls: at its maximum age, at shutdown, or
/// when it is evicted.
async fn wait_for_drain_signal(connection: &ConnectionContext) {
    let max_age = async {
        match connection.server.config.max_connection_age {
            _ if connection.is_over_limit => sleep(OVER_LIMIT_MAX_AGE).await,
            // The jitter keeps clients that connected together from reconnecting together.
            Some(age) => sleep(age.mul_f32(0.9 + 0.2 * fastrand::f32())).await,
            None => pending().await,
        }
    };
    tokio::select! {
        biased;
        () = max_age => {}
        () = connection.server.drain_started.cancelled() => {}
        _ = connection.consumer.wait_for_abort(), if !connection.is_over_limit => {}
    }
}
