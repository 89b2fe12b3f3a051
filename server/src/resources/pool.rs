//! Shares the quota between tasks, and aborts the consumers that it evicts.

use std::future::pending;
use std::mem::DropGuard;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::sleep;
use tonic::Status;

use super::consumer_state::{ConsumerId, MemoryKind, PermitKind};
use super::eviction::EvictionReason;
use super::limit_error::{LimitError, StalledOperation};
use super::limits::Limits;
use super::quota::{Evictions, ResourceQuota};

pub(crate) struct MemoryPool {
    quota: Mutex<ResourceQuota<Weak<MemoryConsumer>>>,
    max_memory: usize,
    stall_timeout: Duration,
}

impl MemoryPool {
    pub(crate) fn new(limits: Limits, stall_timeout: Duration) -> Arc<Self> {
        let quota = Mutex::new(ResourceQuota::new(limits));
        Arc::new(Self { quota, max_memory: limits.max_memory, stall_timeout })
    }

    pub(crate) fn max_memory(&self) -> usize {
        self.max_memory
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.quota.lock().used_bytes()
    }

    pub(crate) fn used_permit_count(&self, kind: PermitKind) -> usize {
        self.quota.lock().used_permit_count(kind)
    }

    /// Adds a connection, or a call on the connection `parent`.
    pub(crate) fn register(
        self: &Arc<Self>,
        parent: Option<&Arc<MemoryConsumer>>,
    ) -> Arc<MemoryConsumer> {
        Arc::new_cyclic(|handle| MemoryConsumer {
            id: self.quota.lock().register(handle.clone(), parent.map(|parent| parent.id)),
            pool: self.clone(),
            parent: parent.cloned(),
            limit_error: OnceLock::new(),
            idle_wait_count: AtomicIsize::new(0),
            abort_status: SetOnce::new(),
            response_eviction: SetOnce::new(),
        })
    }
}

/// A connection or a call. Dropping it frees its permit and its fixed memory.
pub(crate) struct MemoryConsumer {
    id: ConsumerId,
    pool: Arc<MemoryPool>,
    parent: Option<Arc<MemoryConsumer>>,
    limit_error: OnceLock<LimitError>,
    /// A stream may be idle in both directions at once.
    idle_wait_count: AtomicIsize,
    abort_status: SetOnce<Status>,
    response_eviction: SetOnce<()>,
}

impl MemoryConsumer {
    /// Takes a permit of this `kind`, and `fixed_bytes` that are held until the consumer is dropped.
    /// On a connection that has reached a limit, only health checks are admitted.
    pub(crate) fn try_admit(&self, kind: PermitKind, fixed_bytes: usize) -> Result<(), Status> {
        let result = match self.parent.as_ref().and_then(|parent| parent.limit_error()) {
            Some(error) if kind == PermitKind::Call => Err(error),
            _ => self.pool.quota.lock().try_admit(self.id, kind, fixed_bytes),
        };
        self.apply_evictions(result)
    }

    pub(super) fn try_grow(&self, added_bytes: usize) -> Result<(), Status> {
        let result = self.pool.quota.lock().try_grow(self.id, added_bytes);
        self.apply_evictions(result)
    }

    pub(super) fn resize(&self, kind: MemoryKind, old_bytes: usize, new_bytes: usize) {
        self.pool.quota.lock().resize(self.id, kind, old_bytes, new_bytes);
    }

    /// The quota must not be locked, because this may drop the last reference to a victim.
    fn apply_evictions(
        &self,
        result: Result<Evictions<Weak<Self>>, LimitError>,
    ) -> Result<(), Status> {
        for (victim, reason) in result.map_err(|error| self.reject(error))? {
            let Some(victim) = victim.upgrade() else { continue };
            match reason {
                EvictionReason::NewerThanRequester => {
                    victim.abort(
                        victim.reject(LimitError::MemoryFull { max_memory: self.pool.max_memory }),
                    );
                }
                EvictionReason::Idle => {
                    victim.abort(victim.reject_as_stalled(StalledOperation::Either))
                }
                EvictionReason::UnreadResponse => _ = victim.response_eviction.set(()),
            }
        }
        Ok(())
    }

    /// Records `error` for the metrics, unless there is an earlier one, and returns the status of
    /// the first.
    pub(crate) fn reject(&self, error: LimitError) -> Status {
        self.limit_error.get_or_init(|| error).to_status()
    }

    pub(crate) fn reject_as_stalled(&self, operation: StalledOperation) -> Status {
        self.reject(LimitError::Stalled { operation, stall_timeout: self.pool.stall_timeout })
    }

    pub(crate) fn limit_error(&self) -> Option<LimitError> {
        self.limit_error.get().copied()
    }

    /// Tells the consumer's task to stop. The first status is the one that the client gets.
    pub(crate) fn abort(&self, status: Status) {
        let _ = self.abort_status.set(status);
    }

    pub(crate) fn abort_status(&self) -> Option<&Status> {
        self.abort_status.get()
    }

    pub(crate) async fn wait_for_abort(&self) -> Status {
        self.abort_status.wait().await.clone()
    }

    /// Frees a call's permit. From now on it only waits for its client to read the response.
    pub(crate) fn finish_call(&self) {
        self.pool.quota.lock().finish_call(self.id);
    }

    /// Completes when a finished call must discard its unsent response.
    pub(crate) async fn wait_for_response_eviction(&self) {
        self.response_eviction.wait().await;
    }

    /// Makes the consumer one of the first to be evicted, for the rest of its life.
    pub(crate) fn mark_idle(&self) {
        self.change_idle_wait_count(1);
    }

    /// From `stall_timeout` on, the consumer is idle until this future is dropped.
    pub(crate) async fn mark_idle_after_stall_timeout(&self) -> ! {
        Box::pin(sleep(self.pool.stall_timeout)).await;
        self.mark_idle();
        let _guard = DropGuard::new((), |()| self.change_idle_wait_count(-1));
        pending().await
    }

    fn change_idle_wait_count(&self, change: isize) {
        let mut quota = self.pool.quota.lock();
        let idle_wait_count = self.idle_wait_count.fetch_add(change, Relaxed) + change;
        quota.set_idle(self.id, idle_wait_count > 0);
    }
}

impl Drop for MemoryConsumer {
    fn drop(&mut self) {
        self.pool.quota.lock().unregister(self.id);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn call_stays_idle_until_its_last_wait_ends() {
        let stall_timeout = Duration::from_secs(60);
        for (ended_wait_count, expected_eviction) in [(1, true), (2, false)] {
            let pool = MemoryPool::new(Limits::new(1 << 30, 1, 1), stall_timeout);
            let connection = pool.register(None);
            let [call, new_call] = [(); 2].map(|()| pool.register(Some(&connection)));
            call.try_admit(PermitKind::Call, 0).expect("the only permit is free");
            let mut waits =
                Vec::from([(); 2].map(|()| Box::pin(call.mark_idle_after_stall_timeout())));
            for wait in &mut waits {
                timeout(2 * stall_timeout, wait).await.expect_err("a wait never completes");
            }

            waits.drain(..ended_wait_count);
            assert_eq!(new_call.try_admit(PermitKind::Call, 0).is_ok(), expected_eviction);
            assert_eq!(call.abort_status().is_some(), expected_eviction);
        }
    }
}
