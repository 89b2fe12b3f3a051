//! The order in which consumers are evicted.
//!
//! When a consumer needs memory and there is none, others are evicted in this order, and only as
//! many as are needed:
//!
//! 1. Idle calls, the largest first.
//! 2. Connections whose calls are all idle.
//! 3. Large calls, which hold more than 128 KiB, that are newer than the requester, the newest first.
//!    A call's age counts from when it became large. A requester that is not a large call counts as
//!    older than all of them.
//!
//! For a permit, only an idle consumer that holds the same kind of permit is evicted.
//!
//! If that is not enough, nothing is evicted, and the requester gets an error. This is the
//! wound-wait rule of databases without the wait, so nothing can deadlock, and no large call
//! can evict the oldest.
//!
//! An evicted call is aborted. An evicted connection sends GOAWAY, and closes within two seconds.

use std::cmp::Reverse;

use super::consumer_state::ConsumerState;

/// A consumer's position in the eviction order. The lowest is evicted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EvictionRank {
    IdleCall { evictable_bytes: Reverse<usize> },
    IdleConnection { call_count: usize },
    LargeCall { sequence_number: Reverse<u64> },
}

impl EvictionRank {
    /// Returns `None` for a consumer that cannot be evicted.
    pub(super) fn of(consumer: &ConsumerState) -> Option<Self> {
        if consumer.is_evicted {
            None
        } else if !consumer.is_call() {
            let call_count = consumer.call_count;
            let is_idle = if call_count == 0 {
                consumer.is_idle
            } else {
                consumer.idle_call_count == call_count
            };
            is_idle.then_some(Self::IdleConnection { call_count })
        } else if consumer.is_idle {
            Some(Self::IdleCall { evictable_bytes: Reverse(consumer.evictable_bytes()) })
        } else {
            Some(Self::LargeCall { sequence_number: Reverse(consumer.sequence_number?) })
        }
    }

    /// To add `added_bytes`, `requester` may evict the consumers whose rank is below this.
    pub(super) fn upper_bound_for(requester: &ConsumerState, added_bytes: usize) -> Self {
        let sequence_number = if requester.is_large_call_with(added_bytes) {
            // A call that becomes large only now is the newest.
            requester.sequence_number.unwrap_or(u64::MAX)
        } else {
            // Sequence numbers start at 1, so this is older than every large call.
            0
        };
        Self::LargeCall { sequence_number: Reverse(sequence_number) }
    }

    pub(super) fn is_idle(self) -> bool {
        !matches!(self, Self::LargeCall { .. })
    }
}

/// Why a consumer is evicted, which decides what its client is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EvictionReason {
    NewerThanRequester,
    Idle,
    /// It is idle, and all that is left of it is a response that its client does not read.
    UnreadResponse,
}

impl EvictionReason {
    pub(super) fn of(consumer: &ConsumerState) -> Self {
        match EvictionRank::of(consumer) {
            _ if consumer.is_finished => Self::UnreadResponse,
            Some(EvictionRank::LargeCall { .. }) => Self::NewerThanRequester,
            _ => Self::Idle,
        }
    }
}
