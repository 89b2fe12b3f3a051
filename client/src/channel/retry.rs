//! The retry policy of one call. It has no I/O and reads no clock.
//!
//! The first failure starts an idle timer. A result or a "busy" status resets it, and so does any
//! other response, but only [`MAX_TIMER_RESTARTS`] times in a row. A subchannel is excluded once it
//! has rejected the call, or has failed after the timer's deadline. The call fails when every
//! subchannel is excluded.

use std::time::Duration;

use tokio::time::Instant;

use super::subchannel::{SubchannelId, SubchannelSnapshot};
use crate::error::Error;
use crate::failure::{Failure, FailureClass};

const INITIAL_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_secs(1);

/// The deadline excludes no subchannel before this many attempts. Behind a proxy, one subchannel
/// stands for several replicas, of which only some may be frozen.
const MIN_ATTEMPTS: usize = 4;

/// A call is retried through this many server restarts without a result. If more attempts are
/// interrupted, the call itself is the likely cause.
const MAX_TIMER_RESTARTS: usize = 4;

/// An attempt gets at least this long for its first response, unless the idle timeout is shorter.
const MIN_FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_millis(500);

/// What an attempt received before it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AttemptProgress {
    None,
    /// A heartbeat, or part of a result.
    ResponseOnly,
    /// At least one complete result.
    Results,
}

/// An attempt goes to a subchannel with the lowest rank.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SubchannelRank {
    is_unavailable: bool,
    /// The subchannel's last failure in this call.
    failed_at: Option<Instant>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct AttemptPlan {
    pub(super) start_at: Instant,
    pub(super) first_response_timeout: Duration,
}

pub(crate) struct RetryPolicy {
    idle_timeout: Duration,
    /// It replaces `idle_timeout` after a failure that is not a timeout.
    unavailable_timeout: Duration,
    timer: Option<IdleTimer>,
    /// The last failure on each subchannel since the last result.
    failure_records: Vec<FailureRecord>,
}

struct IdleTimer {
    started_at: Instant,
    deadline: Instant,
    /// The failed attempts since `started_at`.
    attempt_count: usize,
    /// The attempts that had a response but no result.
    interruption_count: usize,
}

struct FailureRecord {
    subchannel_id: SubchannelId,
    failure: Failure,
    failed_at: Instant,
    backoff: Duration,
}

impl RetryPolicy {
    pub(crate) fn new(idle_timeout: Duration) -> Self {
        Self {
            idle_timeout,
            unavailable_timeout: idle_timeout,
            timer: None,
            failure_records: Vec::new(),
        }
    }

    /// Stops retrying after `timeout` if attempts fail immediately, as they do on a closed port.
    pub(crate) fn with_unavailable_timeout(self, timeout: Duration) -> Self {
        Self { unavailable_timeout: timeout.min(self.idle_timeout), ..self }
    }

    /// Returns `None` if the call must not use `subchannel` again.
    pub(super) fn rank_subchannel(
        &self,
        subchannel: &SubchannelSnapshot,
    ) -> Option<SubchannelRank> {
        let record = self.find_record(&subchannel.id);
        let is_excluded = record.is_some_and(|record| {
            let has_expired = self.timer.as_ref().is_some_and(|timer| {
                timer.attempt_count >= MIN_ATTEMPTS && record.failed_at >= timer.deadline
            });
            has_expired
                || record.failure.class == FailureClass::SubchannelSpecific
                || subchannel.is_unreachable_address_family
        });
        (!is_excluded).then(|| SubchannelRank {
            is_unavailable: !subchannel.is_available,
            failed_at: record.map(|record| record.failed_at),
        })
    }

    pub(super) fn plan_attempt(&self, subchannel_id: &SubchannelId, now: Instant) -> AttemptPlan {
        let start_at = self.find_record(subchannel_id).map_or(now, |record| {
            // The jitter keeps clients that failed together from retrying together.
            let delay = record.backoff.max(record.failure.pushback);
            now.max(record.failed_at + delay.mul_f32(1.0 + fastrand::f32() / 2.0))
        });

        // With no response at all, the timeouts are 1/8, 2/8, 4/8 and 1/8 of the idle timeout. A
        // frozen replica is thus abandoned early, and a slow one still gets a long attempt.
        let min_timeout =
            (self.idle_timeout / 8).max(MIN_FIRST_RESPONSE_TIMEOUT).min(self.idle_timeout);
        let idle_time =
            self.timer.as_ref().map_or(Duration::ZERO, |timer| start_at - timer.started_at);
        let remaining = self.idle_timeout.saturating_sub(idle_time);
        let first_response_timeout = (min_timeout + idle_time).min(remaining).max(min_timeout);
        AttemptPlan { start_at, first_response_timeout }
    }

    /// Returns the call's error if `failure` is permanent.
    pub(super) fn record_failure(
        &mut self,
        subchannel_id: &SubchannelId,
        failure: Failure,
        progress: AttemptProgress,
        now: Instant,
    ) -> Result<(), Error> {
        if failure.class == FailureClass::Permanent {
            return Err(failure.into_error(&subchannel_id.url));
        }
        if progress == AttemptProgress::Results {
            self.failure_records.clear();
            self.timer = None;
        }
        if failure.is_busy {
            self.timer = None;
        } else {
            self.update_timer(&failure, progress, now);
        }
        let backoff =
            self.find_record(subchannel_id).map_or(INITIAL_BACKOFF, |record| 2 * record.backoff);
        // A short timeout still allows several attempts.
        let backoff = backoff.min(MAX_BACKOFF).min(self.unavailable_timeout / 8);
        self.failure_records.retain(|record| record.subchannel_id != *subchannel_id);
        let subchannel_id = subchannel_id.clone();
        self.failure_records.push(FailureRecord {
            subchannel_id,
            failure,
            failed_at: now,
            backoff,
        });
        Ok(())
    }

    fn update_timer(&mut self, failure: &Failure, progress: AttemptProgress, now: Instant) {
        let idle_since = now - failure.idle_time.unwrap_or_default();
        let timer = self.timer.get_or_insert(IdleTimer {
            started_at: idle_since,
            deadline: idle_since,
            attempt_count: 0,
            interruption_count: 0,
        });
        if progress == AttemptProgress::ResponseOnly {
            timer.interruption_count += 1;
            if timer.interruption_count <= MAX_TIMER_RESTARTS {
                timer.started_at = idle_since;
                timer.attempt_count = 0;
            }
        }
        timer.attempt_count += 1;
        let has_timed_out = failure.idle_time.is_some();
        let timeout = if has_timed_out { self.idle_timeout } else { self.unavailable_timeout };
        timer.deadline = timer.started_at + timeout;
    }

    /// Returns the most informative failure, after every one of `subchannels` has been excluded. A
    /// rejection has the highest priority, and an address that never connected has the lowest.
    pub(super) fn into_error(self, subchannels: &[SubchannelSnapshot]) -> Error {
        let best_record = self.failure_records.into_iter().max_by_key(|record| {
            let subchannel =
                subchannels.iter().find(|snapshot| snapshot.id == record.subchannel_id);
            let is_rejection = record.failure.class == FailureClass::SubchannelSpecific;
            (is_rejection, subchannel.is_some_and(|snapshot| snapshot.has_connected))
        });
        let FailureRecord { subchannel_id, mut failure, .. } =
            best_record.expect("a subchannel is excluded only after a failure");
        let interruption_count = self.timer.map_or(0, |timer| timer.interruption_count);
        if failure.class == FailureClass::Retryable && interruption_count > MAX_TIMER_RESTARTS {
            failure.message =
                format!("no progress in {interruption_count} interrupted attempts: {failure}");
        }
        failure.into_error(&subchannel_id.url)
    }

    fn find_record(&self, subchannel_id: &SubchannelId) -> Option<&FailureRecord> {
        self.failure_records.iter().find(|record| record.subchannel_id == *subchannel_id)
    }
}

#[cfg(test)]
mod tests;
