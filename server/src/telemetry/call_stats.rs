//! How much work a call did, and where its time went, for its log line.

use std::time::{Duration, Instant};

/// A call does at most one of these at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Activity {
    /// Waiting for the client to send a request.
    ReceiveWait,
    /// Waiting in the queue of large cases.
    QueueWait,
    Solve,
    /// Waiting for the client to read a response.
    SendWait,
}

#[derive(Clone, Default)]
pub(crate) struct CallStats {
    pub(crate) request_count: u64,
    pub(crate) cube_count: u64,
    durations: [Duration; 4],
    current: Option<(Activity, Instant)>,
}

impl CallStats {
    /// Attributes the time from now on to `activity`, and returns the activity that it replaces.
    pub(crate) fn set_activity(&mut self, activity: Option<Activity>) -> Option<Activity> {
        let now = Instant::now();
        let next = activity.map(|activity| (activity, now));
        let (previous, start) = std::mem::replace(&mut self.current, next)?;
        self.durations[previous as usize] += now - start;
        Some(previous)
    }

    /// The total time of `activity`, up to now if it is the current one.
    pub(super) fn duration(&self, activity: Activity) -> Duration {
        let current = self.current.filter(|&(current, _)| current as usize == activity as usize);
        self.durations[activity as usize]
            + current.map_or(Duration::ZERO, |(_, start)| start.elapsed())
    }
}
