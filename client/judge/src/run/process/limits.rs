//! Decides from samples whether a command has exceeded a limit. It has no clock and no I/O.
//!
//! Wall-clock time depends on the machine's load, so it is never limited. A command is computing,
//! which is CPU time, or sleeping, which is idle time. Waiting for a core, or for the supervisor to
//! drain a pipe, is neither.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The total size of the files in the working directory of a run or a compiler.
pub(in crate::run) const MAX_DIRECTORY_BYTES: u64 = 256 << 20;

/// A longer interval between two samples means that the supervisor was suspended.
const MAX_COUNTED_INTERVAL: Duration = Duration::from_millis(250);

/// What a program and its descendants may use together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The value of `--time-limit`.
    pub(in crate::run) time_limit: Duration,
    /// The CPU time limit is this multiple of `time_limit`.
    pub(in crate::run) time_multiplier: u32,
    pub(in crate::run) memory_bytes: u64,
}

impl Limits {
    /// Limits CPU time to `time`, idle time to twice that, and resident memory to `memory_bytes` bytes.
    pub const fn new(time_limit: Duration, memory_bytes: u64) -> Self {
        Self { time_limit, time_multiplier: 1, memory_bytes }
    }

    /// The limit on CPU time.
    pub fn cpu_time(self) -> Duration {
        self.time_multiplier * self.time_limit
    }

    pub(in crate::run) fn idle_time(self) -> Duration {
        2 * self.time_limit
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::run) enum Limit {
    CpuTime,
    IdleTime,
    Memory,
    Output,
    DirectorySize,
}

/// A process tree at one moment.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub(super) cpu_time: Duration,
    pub(super) memory_bytes: u64,
    /// Whether some thread is running, or waiting for a core.
    pub(super) is_runnable: bool,
    /// Whether an output pipe holds data, in which case a write to it may be blocked.
    pub(super) has_unread_output: bool,
}

/// What a process tree has used so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(in crate::run) struct Usage {
    pub(in crate::run) cpu_time: Duration,
    idle_time: Duration,
    /// `None` where the platform cannot measure it.
    pub(in crate::run) peak_memory: Option<u64>,
}

impl Usage {
    /// Adds a sample that was taken `interval` after the previous one. On a platform that gives no
    /// samples, all wall-clock time counts as CPU time.
    pub(super) fn add_sample(&mut self, interval: Duration, sample: Option<Sample>) {
        let interval = interval.min(MAX_COUNTED_INTERVAL);
        let Some(sample) = sample else {
            self.cpu_time += interval;
            return;
        };
        self.cpu_time = self.cpu_time.max(sample.cpu_time);
        self.peak_memory = self.peak_memory.max(Some(sample.memory_bytes));
        if !sample.is_runnable && !sample.has_unread_output {
            self.idle_time += interval;
        }
    }

    pub(super) fn find_exceeded_limit(self, limits: Limits) -> Option<Limit> {
        if self.peak_memory > Some(limits.memory_bytes) {
            Some(Limit::Memory)
        } else if self.cpu_time > limits.cpu_time() {
            Some(Limit::CpuTime)
        } else {
            (self.idle_time > limits.idle_time()).then_some(Limit::IdleTime)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_the_programs_own_usage() {
        let limits = Limits::new(Duration::from_secs(1), 100);
        let running = |cpu_millis, memory_bytes| {
            let cpu_time = Duration::from_millis(cpu_millis);
            Some(Sample { cpu_time, memory_bytes, is_runnable: true, has_unread_output: false })
        };
        let sleeping = Some(Sample::default());
        let blocked_on_pipe = Some(Sample { has_unread_output: true, ..Sample::default() });
        for (case, sample_count, interval_millis, sample, expected) in [
            ("at both limits", 100, 10, running(1000, 100), None),
            ("over the CPU limit", 1, 10, running(1010, 1), Some(Limit::CpuTime)),
            ("over the memory limit", 1, 10, running(0, 101), Some(Limit::Memory)),
            ("a minute on a loaded machine", 6000, 10, running(900, 1), None),
            ("a minute blocked on a pipe", 6000, 10, blocked_on_pipe, None),
            ("at the idle limit", 200, 10, sleeping, None),
            ("over the idle limit", 201, 10, sleeping, Some(Limit::IdleTime)),
            ("suspended for an hour", 1, 3_600_000, sleeping, None),
            ("over the limit, without samples", 101, 10, None, Some(Limit::CpuTime)),
            ("suspended for an hour, without samples", 1, 3_600_000, None, None),
        ] {
            let mut usage = Usage::default();
            for _ in 0..sample_count {
                usage.add_sample(Duration::from_millis(interval_millis), sample);
            }
            assert_eq!(usage.find_exceeded_limit(limits), expected, "{case}");
        }
    }
}
