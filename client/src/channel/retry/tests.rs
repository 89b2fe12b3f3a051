//! The retry policy, on replicas that repeat a fixed list of failures.

use cubes_proto::PUSHBACK_KEY;
use tonic::{Code, Status};

use super::*;

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// A call that is still retrying after this many attempts counts as retrying forever.
const MAX_ATTEMPTS: usize = 500;

#[derive(Clone, Copy)]
enum Outcome {
    /// The attempt gets no response.
    Timeout,
    /// The attempt fails at once, with a code and an optional pushback.
    Status(Code, Option<i32>),
    /// The connection breaks after this many seconds.
    Disconnect(u64, AttemptProgress),
}

const REFUSED: Outcome = Outcome::Status(Code::Unavailable, None);
const BUSY: Outcome = Outcome::Status(Code::ResourceExhausted, Some(250));
const OVER_LIMIT: Outcome = Outcome::Status(Code::ResourceExhausted, Some(-1));
const UNAUTHENTICATED: Outcome = Outcome::Status(Code::Unauthenticated, Some(-1));

struct CallHistory {
    /// The subchannel index, the start time and the first-response timeout of each attempt.
    attempts: Vec<(usize, Duration, Duration)>,
    elapsed: Duration,
    error: Option<Error>,
}

fn create_snapshot(index: usize) -> SubchannelSnapshot {
    let id = SubchannelId { url: "url".into(), address: ([127, 0, 0, 1], index as u16).into() };
    SubchannelSnapshot {
        id,
        is_available: true,
        has_connected: true,
        is_unreachable_address_family: false,
    }
}

fn create_failure(code: Code, pushback: Option<i32>) -> Failure {
    let mut status = Status::new(code, "");
    if let Some(milliseconds) = pushback {
        status.metadata_mut().insert(PUSHBACK_KEY, milliseconds.into());
    }
    status.into()
}

/// Makes attempts until the policy allows no more. Each subchannel cycles through its own outcomes.
fn run_call(subchannel_outcomes: &[&[Outcome]]) -> CallHistory {
    let snapshots: Vec<_> = (0..subchannel_outcomes.len()).map(create_snapshot).collect();
    let mut outcomes: Vec<_> = subchannel_outcomes.iter().map(|list| list.iter().cycle()).collect();
    let mut policy = RetryPolicy::new(IDLE_TIMEOUT);
    let started_at = Instant::now();
    let mut now = started_at;
    let mut attempts = Vec::new();
    let error = loop {
        let ranks = snapshots.iter().map(|snapshot| policy.rank_subchannel(snapshot));
        let Some((_, index)) =
            ranks.zip(0..).filter_map(|(rank, index)| Some((rank?, index))).min()
        else {
            break Some(policy.into_error(&snapshots));
        };
        if attempts.len() == MAX_ATTEMPTS {
            break None;
        }
        let id = &snapshots[index].id;
        let AttemptPlan { start_at, first_response_timeout: timeout } =
            policy.plan_attempt(id, now);
        attempts.push((index, start_at - started_at, timeout));
        let (duration, failure, progress) = match *outcomes[index].next().expect("a cycle") {
            Outcome::Timeout => {
                (timeout, Failure::from_timeout(timeout, IDLE_TIMEOUT), AttemptProgress::None)
            }
            Outcome::Status(code, pushback) => {
                (Duration::from_millis(1), create_failure(code, pushback), AttemptProgress::None)
            }
            Outcome::Disconnect(seconds, progress) => {
                (Duration::from_secs(seconds), create_failure(Code::Unavailable, None), progress)
            }
        };
        now = start_at + duration;
        if let Err(error) = policy.record_failure(id, failure, progress, now) {
            break Some(error);
        }
    };
    CallHistory { attempts, elapsed: now - started_at, error }
}

impl CallHistory {
    fn subchannel_indexes(&self) -> Vec<usize> {
        self.attempts.iter().map(|&(index, ..)| index).collect()
    }

    fn error_code(&self) -> Option<Code> {
        self.error.as_ref()?.code()
    }
}

#[test]
fn permanent_failure_is_not_retried() {
    for (code, pushback) in [(Code::InvalidArgument, None), (Code::Unavailable, Some(-1))] {
        let history = run_call(&[&[Outcome::Status(code, pushback)], &[REFUSED]]);
        assert_eq!((history.attempts.len(), history.error_code()), (1, Some(code)));
    }
}

#[test]
fn rejection_is_tried_once_on_each_subchannel_without_delay() {
    for rejection in [OVER_LIMIT, UNAUTHENTICATED, Outcome::Status(Code::Unimplemented, None)] {
        let history = run_call(&[&[rejection][..]; 3]);
        assert_eq!(history.subchannel_indexes(), [0, 1, 2]);
        assert_eq!(history.elapsed, Duration::from_millis(3));
    }
}

#[test]
fn rejection_is_reported_after_idle_timeout_if_other_subchannel_is_down() {
    let history = run_call(&[&[UNAUTHENTICATED], &[REFUSED]]);
    assert!(history.elapsed >= IDLE_TIMEOUT);
    assert_eq!(history.error_code(), Some(Code::Unauthenticated));
}

#[test]
fn unused_ip_version_is_excluded_after_one_failure() -> Result<(), Error> {
    let snapshot = SubchannelSnapshot { is_unreachable_address_family: true, ..create_snapshot(0) };
    let mut policy = RetryPolicy::new(IDLE_TIMEOUT);
    assert!(policy.rank_subchannel(&snapshot).is_some());
    let failure = create_failure(Code::Unavailable, None);
    policy.record_failure(&snapshot.id, failure, AttemptProgress::None, Instant::now())?;
    assert!(policy.rank_subchannel(&snapshot).is_none());
    Ok(())
}

#[test]
fn backoff_doubles_until_idle_timeout_if_connections_are_refused() {
    let history = run_call(&[&[REFUSED]]);
    let mut backoff = INITIAL_BACKOFF;
    for &[(_, previous, _), (_, next, _)] in history.attempts.array_windows() {
        let delay = next - previous - Duration::from_millis(1);
        assert!((backoff * 99 / 100..backoff * 151 / 100).contains(&delay), "{delay:?}");
        backoff = (2 * backoff).min(MAX_BACKOFF);
    }
    assert!((IDLE_TIMEOUT..IDLE_TIMEOUT + 2 * MAX_BACKOFF).contains(&history.elapsed));
}

#[test]
fn frozen_subchannel_gets_four_attempts_within_idle_timeout() {
    let history = run_call(&[&[Outcome::Timeout]]);
    let timeouts: Vec<_> = history.attempts.iter().map(|(.., timeout)| timeout.as_secs()).collect();
    assert_eq!(timeouts, [1, 2, 5, 1]);
    assert_eq!(history.elapsed.as_secs(), IDLE_TIMEOUT.as_secs());
}

#[test]
fn every_subchannel_is_tried_after_deadline() {
    let history = run_call(&[&[Outcome::Timeout][..]; 6]);
    for subchannel_index in 0..6 {
        assert!(history.attempts.iter().any(|&(index, start, timeout)| {
            index == subchannel_index && start + timeout >= IDLE_TIMEOUT
        }));
    }
    assert_eq!(history.error_code(), Some(Code::Unavailable));
}

#[test]
fn pushback_delays_retry() {
    let history = run_call(&[&[Outcome::Status(Code::Unavailable, Some(3000))]]);
    assert!(history.attempts[1].1 >= Duration::from_secs(3));
}

#[test]
fn call_keeps_retrying_while_server_is_busy_or_sends_results() {
    let rate_limited = Outcome::Status(Code::ResourceExhausted, None);
    let interrupted = Outcome::Disconnect(3, AttemptProgress::ResponseOnly);
    let partial = Outcome::Disconnect(3, AttemptProgress::Results);
    for outcomes in [&[BUSY][..], &[rate_limited], &[interrupted, BUSY], &[partial, REFUSED]] {
        assert_eq!(run_call(&[outcomes]).error, None);
        assert_eq!(run_call(&[&[Outcome::Timeout], outcomes, &[OVER_LIMIT]]).error, None);
    }
}

#[test]
fn call_fails_if_every_attempt_is_interrupted_without_results() {
    let history = run_call(&[&[Outcome::Disconnect(30, AttemptProgress::ResponseOnly)]]);
    assert_eq!(history.attempts.len(), MAX_TIMER_RESTARTS + MIN_ATTEMPTS - 1);
    let message = history.error.expect("no progress").to_string();
    assert!(message.contains("no progress in 7 interrupted attempts"), "{message}");
}

#[test]
fn call_retries_through_four_restarts_without_results() {
    let mut restart = vec![Outcome::Disconnect(20, AttemptProgress::ResponseOnly)];
    restart.extend([REFUSED; 4]);
    let mut outcomes = restart.repeat(MAX_TIMER_RESTARTS);
    outcomes.push(Outcome::Disconnect(20, AttemptProgress::Results));
    assert_eq!(run_call(&[&outcomes]).error, None);
}
