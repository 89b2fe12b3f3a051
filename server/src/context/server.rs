//! What all the connections and calls of one server share.

use std::sync::Arc;

use cubes_settings::credentials::FileError;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::credentials::Credentials;
use crate::resources::{LargeCaseQueue, Limits, MemoryPool};
use crate::telemetry::{GaugeCollector, LogLimiter, Metrics};

pub(crate) struct ServerContext {
    pub(crate) config: Config,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) pool: Arc<MemoryPool>,
    pub(crate) large_case_queue: Arc<LargeCaseQueue>,
    pub(crate) metrics: Metrics,
    pub(crate) log_limiter: LogLimiter,
    /// Cancelled when graceful shutdown begins. Calls finish the work that they have.
    pub(crate) drain_started: CancellationToken,
    /// Cancelled when the calls that are still running must be aborted.
    pub(crate) drain_expired: CancellationToken,
}

impl ServerContext {
    pub(crate) fn new(
        config: Config,
        count_dropped_log_lines: Option<fn() -> usize>,
    ) -> Result<Self, FileError> {
        let credentials = Arc::new(Credentials::load(&config)?);
        let limits = Limits::new(config.max_memory, config.max_connections, config.max_streams);
        let pool = MemoryPool::new(limits, config.stall_timeout);
        let large_case_queue = Arc::new(LargeCaseQueue::new(config.max_memory));
        let metrics = Metrics::new(GaugeCollector {
            credentials: credentials.clone(),
            pool: pool.clone(),
            large_case_queue: large_case_queue.clone(),
            count_dropped_log_lines,
            start_time: std::time::SystemTime::now(),
        });
        Ok(Self {
            config,
            credentials,
            pool,
            large_case_queue,
            metrics,
            log_limiter: LogLimiter::default(),
            drain_started: CancellationToken::new(),
            drain_expired: CancellationToken::new(),
        })
    }

    /// Returns `None` if `step` takes longer than `stall_timeout`, or if shutdown begins.
    pub(crate) async fn run_handshake_step<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        self.drain_started.run_until_cancelled(timeout(self.config.stall_timeout, step)).await?.ok()
    }
}
