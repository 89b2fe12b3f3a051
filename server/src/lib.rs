#![doc = include_str!("../README.md")]

mod config;
mod context;
mod credentials;
mod method;
mod middleware;
mod resources;
mod service;
mod telemetry;
mod transport;

use std::sync::Arc;

pub use config::{Config, StartError, TlsFiles};
use context::ServerContext;
use futures_util::future::OptionFuture;
use middleware::Router;
pub use resources::{container_memory_limit, resident_memory};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::sleep;

/// The log target of the first line, which gives the bound addresses, and of the last.
pub const START_LOG_TARGET: &str = "cubes_server::start";

/// What connects a server to the rest of its process, for [`serve_with`].
#[derive(Debug, Default)]
pub struct Hooks {
    /// Serve `/metrics` and `/healthz` here, in plain HTTP.
    pub metrics_listener: Option<TcpListener>,
    /// Call `notify_one` on this to reload the TLS and token files at once.
    pub reload: Arc<Notify>,
    /// Counts the lines that the logger has dropped, for the metrics.
    pub dropped_log_lines: Option<fn() -> usize>,
}

/// Serves `cubes.v1.CubeService` on `listener`. When `shutdown` completes, the server shuts
/// down gracefully and returns. It can fail only at the start.
pub async fn serve(
    listener: TcpListener,
    config: Config,
    shutdown: impl Future<Output = ()>,
) -> Result<(), StartError> {
    serve_with(listener, config, Hooks::default(), shutdown).await
}

/// Like [`serve`], with a metrics port or a way to reload credentials.
pub async fn serve_with(
    listener: TcpListener,
    config: Config,
    hooks: Hooks,
    shutdown: impl Future<Output = ()>,
) -> Result<(), StartError> {
    let Hooks { metrics_listener, reload, dropped_log_lines } = hooks;
    let metrics_address = metrics_listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let server = Arc::new(ServerContext::new(config.validate()?, dropped_log_lines)?);
    let router = Arc::new(Router::new(&server)?);
    let credential_watcher =
        server.credentials.start_watching(reload).map_err(StartError::Thread)?;
    tracing::info!(
        target: START_LOG_TARGET,
        address = %listener.local_addr()?,
        metrics = metrics_address.map(tracing::field::display),
        access = server.config.describe_access(),
        max_memory = %bytesize::ByteSize(server.config.max_memory as u64),
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );

    let drain = async {
        shutdown.await;
        tracing::info!("draining");
        server.drain_started.cancel();
        // Unfinished calls get UNAVAILABLE early, so that the process still ends in time.
        sleep(server.config.drain_timeout.mul_f32(0.9)).await;
        server.drain_expired.cancel();
        sleep(server.config.drain_timeout.mul_f32(0.05)).await;
        tracing::warn!("closing connections that did not drain");
    };
    let metrics = metrics_listener.map(|listener| transport::serve_metrics(listener, &server));
    tokio::select! {
        () = transport::serve_grpc(listener, &server, &router) => {}
        Some(()) = OptionFuture::from(metrics) => {}
        () = credential_watcher => {}
        never = server.log_limiter.reset_periodically() => never,
        () = drain => {}
    }
    server.log_limiter.report_and_reset();
    Ok(())
}
