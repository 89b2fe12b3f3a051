//! Counts the permits and the memory of all consumers, and selects those to evict when a request
//! would exceed a limit. It has no I/O and no clock: its caller reports when a consumer is idle.

use std::collections::BTreeSet;

use slab::Slab;

use super::consumer_state::{ConsumerId, ConsumerState, MemoryKind, PermitKind};
use super::eviction::{EvictionRank, EvictionReason};
use super::limit_error::LimitError;
use super::limits::Limits;

/// The consumers that the caller must now abort.
pub(super) type Evictions<Handle> = Vec<(Handle, EvictionReason)>;

/// `Handle` is whatever the caller needs in order to abort a consumer.
pub(super) struct ResourceQuota<Handle> {
    limits: Limits,
    consumers: Slab<(ConsumerState, Handle)>,
    last_sequence_number: u64,
    // The rest is derived from `consumers`, and only `update` changes it.
    eviction_order: BTreeSet<(EvictionRank, ConsumerId)>,
    used_permit_counts: [usize; 3],
    used_bytes: usize,
    /// The bytes that evicted consumers are about to free. Without this, every request would evict
    /// another consumer until they are freed.
    pending_release_bytes: usize,
}

impl<Handle: Clone> ResourceQuota<Handle> {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            consumers: Slab::new(),
            last_sequence_number: 0,
            eviction_order: BTreeSet::new(),
            used_permit_counts: [0; 3],
            used_bytes: 0,
            pending_release_bytes: 0,
        }
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    pub(super) fn used_permit_count(&self, kind: PermitKind) -> usize {
        self.used_permit_counts[kind as usize]
    }

    /// Adds a connection, or a call on the connection `parent`, that holds nothing yet.
    pub(super) fn register(&mut self, handle: Handle, parent: Option<ConsumerId>) -> ConsumerId {
        if let Some(parent) = parent {
            self.update(parent, |connection| connection.call_count += 1);
        }
        self.consumers.insert((ConsumerState { parent, ..ConsumerState::default() }, handle))
    }

    /// Removes a consumer, and frees all that it holds. A connection must outlive its calls.
    pub(super) fn unregister(&mut self, id: ConsumerId) {
        let ConsumerState { parent, is_idle, .. } = *self.state(id);
        self.update(id, |consumer| *consumer = ConsumerState::default());
        self.consumers.remove(id);
        if let Some(parent) = parent {
            self.update(parent, |connection| {
                connection.call_count -= 1;
                connection.idle_call_count -= usize::from(is_idle);
            });
        }
    }

    /// Gives a consumer a permit of this `kind`, and `fixed_bytes` that it holds until it ends.
    pub(super) fn try_admit(
        &mut self,
        id: ConsumerId,
        kind: PermitKind,
        fixed_bytes: usize,
    ) -> Result<Evictions<Handle>, LimitError> {
        let permit_victim = match self.limits.check_permits(kind, self.used_permit_count(kind)) {
            Ok(()) => None,
            Err(error) => Some(self.find_idle_consumer(kind).ok_or(error)?),
        };
        let max_total = self.limits.max_total_for_admission(kind);
        let mut victims = self.select_evictions(id, fixed_bytes, max_total, permit_victim)?;
        if let Some(connection) = permit_victim.filter(|_| kind == PermitKind::Connection) {
            victims.extend(self.list_unselected_calls(connection, &victims));
        }
        let evictions = self.evict(victims);
        self.update(id, |consumer| {
            consumer.permit = Some(kind);
            consumer.working_bytes += fixed_bytes;
        });
        Ok(evictions)
    }

    /// Adds `added_bytes` to a consumer's working memory.
    pub(super) fn try_grow(
        &mut self,
        id: ConsumerId,
        added_bytes: usize,
    ) -> Result<Evictions<Handle>, LimitError> {
        let max_total = self.limits.max_total_for_growth(self.state(id), added_bytes)?;
        let victims = self.select_evictions(id, added_bytes, max_total, None)?;
        let evictions = self.evict(victims);
        self.resize(id, MemoryKind::Working, 0, added_bytes);
        Ok(evictions)
    }

    /// Replaces `old_bytes` of a consumer's memory with `new_bytes`, whatever the limit.
    pub(super) fn resize(
        &mut self,
        id: ConsumerId,
        kind: MemoryKind,
        old_bytes: usize,
        new_bytes: usize,
    ) {
        self.update(id, |consumer| {
            let bytes = consumer.bytes_mut(kind);
            *bytes = *bytes - old_bytes + new_bytes;
        });
    }

    pub(super) fn set_idle(&mut self, id: ConsumerId, is_idle: bool) {
        let ConsumerState { parent, is_idle: was_idle, .. } = *self.state(id);
        self.update(id, |consumer| consumer.is_idle = is_idle);
        if let Some(parent) = parent {
            self.update(parent, |connection| {
                connection.idle_call_count += usize::from(is_idle);
                connection.idle_call_count -= usize::from(was_idle);
            });
        }
    }

    /// Records that a call has its status, and only waits for its client to read the response.
    pub(super) fn finish_call(&mut self, id: ConsumerId) {
        self.update(id, |call| {
            call.is_finished = true;
            // It may be evicted a second time, to discard the response.
            call.is_evicted = false;
            // A health check keeps its permit, since nothing else limits its memory.
            if call.permit == Some(PermitKind::Call) {
                call.permit = None;
            }
        });
    }

    /// The first idle consumer in the eviction order that holds a permit of this `kind`.
    fn find_idle_consumer(&self, kind: PermitKind) -> Option<ConsumerId> {
        let idle = self.eviction_order.iter().take_while(|(rank, _)| rank.is_idle());
        idle.map(|&(_, id)| id).find(|&id| self.state(id).permit == Some(kind))
    }

    /// The evictable calls of `connection` that are not among `victims`.
    fn list_unselected_calls(
        &self,
        connection: ConsumerId,
        victims: &[ConsumerId],
    ) -> Vec<ConsumerId> {
        let evictable = self.eviction_order.iter().map(|&(_, id)| id);
        evictable
            .filter(|id| self.state(*id).parent == Some(connection) && !victims.contains(id))
            .collect()
    }

    /// Selects `permit_victim`, and as many more consumers as must be evicted for the total to stay
    /// within `max_total` when `requester_id` adds `added_bytes`.
    fn select_evictions(
        &self,
        requester_id: ConsumerId,
        added_bytes: usize,
        max_total: usize,
        permit_victim: Option<ConsumerId>,
    ) -> Result<Vec<ConsumerId>, LimitError> {
        let requester = self.state(requester_id);
        let memory_full = LimitError::MemoryFull { max_memory: self.limits.max_memory };
        if requester.is_evicted {
            return Err(memory_full);
        }
        let upper_bound = EvictionRank::upper_bound_for(requester, added_bytes);
        let excluded = [Some(requester_id), requester.parent, permit_victim];
        let mut candidates = (self.eviction_order.iter())
            .take_while(|&&(rank, _)| rank < upper_bound)
            .map(|&(_, id)| id)
            .filter(|&id| !excluded.contains(&Some(id)));

        let mut victims = Vec::from_iter(permit_victim);
        let mut total = self.used_bytes - self.pending_release_bytes + added_bytes;
        total -= permit_victim.map_or(0, |victim| self.state(victim).evictable_bytes());
        while total > max_total {
            let victim = candidates.next().ok_or(memory_full)?;
            total -= self.state(victim).evictable_bytes();
            victims.push(victim);
        }
        Ok(victims)
    }

    fn evict(&mut self, victims: Vec<ConsumerId>) -> Evictions<Handle> {
        let mut evictions = Vec::with_capacity(victims.len());
        for id in victims {
            let (state, handle) = &self.consumers[id];
            evictions.push((handle.clone(), EvictionReason::of(state)));
            self.update(id, |consumer| {
                consumer.is_evicted = true;
                consumer.permit = None;
            });
        }
        evictions
    }

    fn state(&self, id: ConsumerId) -> &ConsumerState {
        &self.consumers[id].0
    }

    /// Applies `change` to a consumer, and updates the totals and the eviction order.
    fn update(&mut self, id: ConsumerId, change: impl FnOnce(&mut ConsumerState)) {
        let new = &mut self.consumers[id].0;
        let old = *new;
        change(new);
        if new.is_finished || !new.is_large_call_with(0) {
            new.sequence_number = None;
        } else if new.sequence_number.is_none() {
            self.last_sequence_number += 1;
            new.sequence_number = Some(self.last_sequence_number);
        }

        self.used_bytes = self.used_bytes - old.total_bytes() + new.total_bytes();
        if old.is_evicted {
            self.pending_release_bytes -= old.evictable_bytes();
        }
        if new.is_evicted {
            self.pending_release_bytes += new.evictable_bytes();
        }
        if let Some(kind) = old.permit {
            self.used_permit_counts[kind as usize] -= 1;
        }
        if let Some(kind) = new.permit {
            self.used_permit_counts[kind as usize] += 1;
        }

        let old_rank = EvictionRank::of(&old);
        let new_rank = EvictionRank::of(new);
        if old_rank != new_rank {
            if let Some(rank) = old_rank {
                self.eviction_order.remove(&(rank, id));
            }
            if let Some(rank) = new_rank {
                self.eviction_order.insert((rank, id));
            }
        }
    }
}

#[cfg(test)]
mod tests;
