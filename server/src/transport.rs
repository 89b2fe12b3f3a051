//! TCP, TLS and HTTP. The accept loop gives each connection its own task, up to the limit.

mod accept;
mod close;
mod connection;
mod http1;
mod http2;
mod metrics_port;

use std::sync::Arc;

use accept::accept_connection;
pub(crate) use metrics_port::serve_metrics;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::context::{ConnectionContext, ServerContext};
use crate::middleware::Router;

/// Above `max_connections`, this many more are served briefly. They can run health checks, and
/// their other calls get an error that names the limit.
const MAX_OVER_LIMIT_CONNECTIONS: usize = 64;

/// Serves until shutdown begins and every connection has closed.
pub(crate) async fn serve_grpc(
    listener: TcpListener,
    server: &Arc<ServerContext>,
    router: &Arc<Router>,
) {
    let max_connections = server.config.max_connections;
    let max_over_limit = MAX_OVER_LIMIT_CONNECTIONS.min(max_connections.max(8));
    let mut admitted = JoinSet::new();
    let mut over_limit = JoinSet::new();
    loop {
        // An evicted connection keeps its file descriptor until it has closed, and some descriptors
        // must be left for the credential files and the metrics port.
        let closing_count = admitted.len().saturating_sub(max_connections);
        let can_accept = closing_count + over_limit.len() < max_over_limit;
        tokio::select! {
            biased;
            () = server.drain_started.cancelled() => break,
            Some(_) = admitted.join_next() => {}
            Some(_) = over_limit.join_next() => {}
            (socket, peer_address) = accept_connection(&listener, &server.log_limiter), if can_accept => {
                let context = ConnectionContext::admit(server, peer_address);
                let tasks = if context.is_over_limit { &mut over_limit } else { &mut admitted };
                tasks.spawn(connection::serve(context, router.clone(), socket));
            }
        }
    }
    drop(listener);
    while admitted.join_next().await.is_some() {}
}
