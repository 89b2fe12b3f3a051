//! The connectivity state and the backoff of a subchannel. It has no I/O and reads no clock.

use std::time::Duration;

use tokio::time::Instant;

use crate::failure::{ErrorKind, Failure};

const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum ConnectivityState {
    /// No attempt has been made.
    #[default]
    Idle,
    /// One attempt is probing the replica, and others avoid it meanwhile.
    Connecting { until: Instant },
    /// The replica has responded since its last failure.
    Ready,
    /// The replica has failed, and attempts avoid it during the backoff.
    TransientFailure { until: Instant },
}

#[derive(Debug, Default)]
pub(crate) struct Connectivity {
    state: ConnectivityState,
    /// It doubles with each failure, until a call succeeds.
    backoff: Duration,
}

impl Connectivity {
    /// Whether the subchannel takes its share of the calls. If it does not, it gets only those that
    /// no available subchannel can take.
    pub(super) fn is_available(&self, now: Instant) -> bool {
        match self.state {
            ConnectivityState::Idle | ConnectivityState::Ready => true,
            ConnectivityState::Connecting { until }
            | ConnectivityState::TransientFailure { until } => until <= now,
        }
    }

    /// Records the start of an attempt that waits up to `timeout` for its first response.
    pub(super) fn record_attempt(&mut self, now: Instant, timeout: Duration) {
        if self.state != ConnectivityState::Ready && self.is_available(now) {
            self.state = ConnectivityState::Connecting { until: now + timeout };
        }
    }

    pub(super) fn record_response(&mut self) {
        self.state = ConnectivityState::Ready;
    }

    pub(super) fn record_success(&mut self) {
        self.state = ConnectivityState::Ready;
        self.backoff = Duration::ZERO;
    }

    pub(super) fn record_failure(
        &mut self,
        failure: &Failure,
        now: Instant,
        idle_timeout: Duration,
    ) {
        // A replica that is overloaded, or that rejects one request, is working.
        if failure.is_busy || failure.error_kind == ErrorKind::Request {
            return self.record_response();
        }
        // Attempts that fail together count once.
        if !matches!(self.state, ConnectivityState::TransientFailure { .. }) {
            self.backoff = (2 * self.backoff).clamp(INITIAL_BACKOFF, MAX_BACKOFF);
        }
        // An attempt on a frozen replica delays all later results, so it must be rare.
        let min_backoff = if failure.idle_time.is_some() { idle_timeout } else { failure.pushback };
        self.state =
            ConnectivityState::TransientFailure { until: now + self.backoff.max(min_backoff) };
    }
}

#[cfg(test)]
mod tests {
    use tonic::Status;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

    /// Records `count` simultaneous failures at `now`, and advances `now` past the backoff.
    fn measure_backoff(connectivity: &mut Connectivity, count: usize, now: &mut Instant) -> u64 {
        connectivity.record_attempt(*now, SECOND);
        for _ in 0..count {
            connectivity.record_failure(&Status::unavailable("").into(), *now, IDLE_TIMEOUT);
        }
        let failed_at = *now;
        while !connectivity.is_available(*now) {
            *now += SECOND;
        }
        (*now - failed_at).as_secs()
    }

    #[test]
    fn backoff_doubles_once_per_outage_until_success() {
        let mut connectivity = Connectivity::default();
        let mut now = Instant::now();
        let backoffs = [1, 5, 1, 1, 9, 1, 1]
            .map(|failure_count| measure_backoff(&mut connectivity, failure_count, &mut now));
        assert_eq!(backoffs, [1, 2, 4, 8, 16, 30, 30]);
        connectivity.record_success();
        assert_eq!(measure_backoff(&mut connectivity, 1, &mut now), 1);
    }

    #[test]
    fn connecting_subchannel_is_unavailable_until_response_or_timeout() {
        let mut connectivity = Connectivity::default();
        let now = Instant::now();
        connectivity.record_attempt(now, SECOND);
        assert!(!connectivity.is_available(now));
        assert!(connectivity.is_available(now + SECOND), "a cancelled attempt must not block it");
        connectivity.record_response();
        connectivity.record_attempt(now, SECOND);
        assert!(connectivity.is_available(now));
    }
}
