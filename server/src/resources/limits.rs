//! The limits on permits and memory, and the share of the memory that each consumer may use.

use super::consumer_state::{ConsumerState, PermitKind};
use super::limit_error::LimitError;

/// There is a permit for a health check for each this many bytes of memory, so that together they
/// hold no more than an eighth of it.
const MEMORY_PER_HEALTH_CHECK: usize = 128 << 10;
const MIN_HEALTH_CHECKS: usize = 256;

/// The limit on one call leaves this much for its own connection.
const CONNECTION_HEADROOM_BYTES: usize = 1 << 20;

/// Enough for a stream of 4 MiB messages of cubes: a message, its decoded cubes, and the start of
/// the next. One call may use this much even if it is above three quarters of the memory.
const MIN_CALL_LIMIT_BYTES: usize = 27 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(super) max_memory: usize,
    pub(super) max_connections: usize,
    pub(super) max_calls: usize,
    pub(super) max_health_checks: usize,
}

impl Limits {
    pub(crate) fn new(max_memory: usize, max_connections: usize, max_calls: usize) -> Self {
        let max_health_checks = MIN_HEALTH_CHECKS.max(max_memory / MEMORY_PER_HEALTH_CHECK);
        Self { max_memory, max_connections, max_calls, max_health_checks }
    }

    /// Fails if `used_count` permits of this `kind` leave none.
    pub(super) fn check_permits(
        &self,
        kind: PermitKind,
        used_count: usize,
    ) -> Result<(), LimitError> {
        let (limit, error) = match kind {
            PermitKind::Connection => {
                (self.max_connections, LimitError::ConnectionsFull(self.max_connections))
            }
            PermitKind::Call => (self.max_calls, LimitError::StreamsFull(self.max_calls)),
            PermitKind::HealthCheck => {
                (self.max_health_checks, LimitError::HealthChecksFull(self.max_health_checks))
            }
        };
        if used_count < limit { Ok(()) } else { Err(error) }
    }

    /// The limit on the pool's total when a consumer starts with a permit of this `kind`.
    pub(super) fn max_total_for_admission(&self, kind: PermitKind) -> usize {
        // Health checks must work when the memory is full, so only their permits limit them.
        if kind == PermitKind::HealthCheck { usize::MAX } else { self.max_memory }
    }

    /// The limit on the pool's total when `consumer` adds `added_bytes`. Fails if the consumer would
    /// exceed the limit on one call, which no eviction can help.
    pub(super) fn max_total_for_growth(
        &self,
        consumer: &ConsumerState,
        added_bytes: usize,
    ) -> Result<usize, LimitError> {
        let max_memory = self.max_memory;
        // The last eighth is for small calls, because unsent responses cannot be evicted at once.
        let max_large_call_total = max_memory / 8 * 7;
        let max_call_bytes = (max_memory / 4 * 3)
            .max(MIN_CALL_LIMIT_BYTES)
            .min(max_large_call_total.saturating_sub(CONNECTION_HEADROOM_BYTES));
        match consumer.permit {
            Some(PermitKind::HealthCheck) => Ok(usize::MAX),
            // A connection that cannot grow its buffers is closed, with all of its calls.
            Some(PermitKind::Connection) => Ok(max_memory.saturating_add(max_memory / 8)),
            _ if !consumer.is_large_call_with(added_bytes) => Ok(max_memory),
            _ if consumer.working_bytes + added_bytes <= max_call_bytes => Ok(max_large_call_total),
            _ => Err(LimitError::CallTooLarge { max_memory }),
        }
    }
}
