//! Turns the observations of a run into a verdict and a one-line message. It has no I/O.

use bytesize::ByteSize;
use cubes_text::display::quote_for_message;
use humantime::format_duration;

use super::cause;
use super::process::{Limit, Limits, MAX_DIRECTORY_BYTES, Termination};
use super::test_result::Verdict;
use crate::verify::Rejection;

/// What was observed of one run.
pub(super) struct RunObservation<'a> {
    pub(super) termination: Termination,
    /// The first error in the output.
    pub(super) rejection: Option<&'a Rejection>,
    pub(super) stdout_len: usize,
    pub(super) stderr: &'a str,
    pub(super) has_read_input: bool,
    /// A file that the run left in its working directory.
    pub(super) written_file: Option<String>,
    pub(super) is_empty_file: bool,
    pub(super) is_built_from_source: bool,
    pub(super) is_sandboxed: bool,
    /// What its runtime prints when it reaches the memory limit.
    pub(super) out_of_memory_marker: Option<&'a str>,
}

impl RunObservation<'_> {
    pub(super) fn diagnose(&self, limits: Limits) -> (Verdict, String) {
        let cause = cause::find_in_stderr(self.stderr);
        let is_out_of_memory = cause
            .as_ref()
            .zip(self.out_of_memory_marker)
            .is_some_and(|(cause, marker)| cause.contains(marker));
        let cause = cause.map(|cause| match cause.contains("Permission denied") {
            true if self.is_sandboxed => {
                format!("{cause} (the sandbox may be the cause; see --no-sandbox)")
            }
            _ => cause,
        });
        let ((verdict, summary), detail) = match (self.termination, self.rejection) {
            (Termination::SUCCESS, None) => return (Verdict::Accepted, String::new()),
            // A loop that waits for the terminating 0 never reads it from a file that is missing.
            (Termination::LimitExceeded(limit @ Limit::Output), rejection) => {
                let first_error = rejection.map(Rejection::to_string);
                (self.describe_limit(limit, limits), self.diagnose_unread_input().or(first_error))
            }
            (Termination::LimitExceeded(limit), _) => (self.describe_limit(limit, limits), None),
            _ if is_out_of_memory => (self.describe_limit(Limit::Memory, limits), cause),
            (Termination::SUCCESS, Some(rejection)) => (
                (Verdict::WrongAnswer, format!("{}: {rejection}", rejection.heading())),
                // An exception that ends only one thread leaves the exit code at 0.
                self.diagnose_empty_output().or(cause).filter(|_| self.stdout_len == 0),
            ),
            (Termination::ExitCode(code), _) => (
                (Verdict::Crash, format!("runtime error: exit code {code}")),
                cause.or_else(|| self.diagnose_empty_output()),
            ),
            (Termination::Signal(signal), _) => (
                (Verdict::Crash, format!("runtime error: {}", describe_signal(signal))),
                cause.or_else(|| self.diagnose_empty_output()),
            ),
        };
        let correct_output = (self.stdout_len > 0 && self.rejection.is_none()).then(|| {
            let event = if verdict == Verdict::Crash { "it crashed" } else { "it was killed" };
            format!("its output was correct when {event}")
        });
        let parts: Vec<_> = [Some(summary), detail, correct_output].into_iter().flatten().collect();
        (verdict, parts.join("; "))
    }

    /// The likely reason that a program printed nothing at all.
    fn diagnose_empty_output(&self) -> Option<String> {
        match &self.written_file {
            _ if self.stdout_len > 0 || !self.stderr.is_empty() => None,
            _ if self.is_empty_file => Some("the file is empty".to_owned()),
            Some(name) => {
                let name = quote_for_message(name.as_bytes());
                Some(format!(
                    "it printed nothing, but wrote {name}{}",
                    self.get_online_judge_hint()
                ))
            }
            None => self.diagnose_unread_input(),
        }
    }

    /// This is a guess, because opening `/dev/stdin` or mapping the input does not move the offset.
    fn diagnose_unread_input(&self) -> Option<String> {
        let message =
            "it seems not to read standard input, and may expect a file such as input.txt";
        (!self.has_read_input).then(|| format!("{message}{}", self.get_online_judge_hint()))
    }

    fn get_online_judge_hint(&self) -> &'static str {
        if self.is_built_from_source {
            ""
        } else {
            "; if it needs ONLINE_JUDGE defined, give its source file"
        }
    }

    fn describe_limit(&self, limit: Limit, limits: Limits) -> (Verdict, String) {
        let time = format_duration(limits.time_limit);
        let (verdict, reason) = match limit {
            Limit::CpuTime => {
                let multiple = match limits.time_multiplier {
                    1 => String::new(),
                    multiplier => format!("{multiplier} times "),
                };
                (
                    Verdict::TimeLimit,
                    format!("CPU time exceeded {multiple}the --time-limit of {time}"),
                )
            }
            Limit::IdleTime => {
                let idle_time = format_duration(limits.idle_time());
                let reason = format!("slept or blocked for {idle_time}, twice the --time-limit");
                (Verdict::TimeLimit, reason)
            }
            Limit::Memory => {
                let memory = ByteSize(limits.memory_bytes);
                (Verdict::MemoryLimit, format!("memory exceeded the --memory-limit of {memory}"))
            }
            Limit::Output => {
                let size = ByteSize(self.stdout_len as u64);
                (Verdict::OutputLimit, format!("stdout reached {size}"))
            }
            Limit::DirectorySize => {
                let size = ByteSize(MAX_DIRECTORY_BYTES);
                (Verdict::OutputLimit, format!("the files that it wrote reached {size}"))
            }
        };
        (verdict, format!("{} exceeded: {reason}", verdict.name().replace('-', " ")))
    }
}

/// The signal's number and name, and its usual cause.
#[cfg(unix)]
pub(super) fn describe_signal(signal: i32) -> String {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use rustix::process::Signal;

    let cause = match Signal::from_named_raw(signal) {
        Some(Signal::SEGV | Signal::BUS) => {
            ", from an out-of-bounds index or invalid pointer, or a stack overflow"
        }
        Some(Signal::FPE) => ", from a division by zero",
        Some(Signal::ILL | Signal::TRAP) => ", from undefined behavior such as a missing return",
        _ => "",
    };
    ExitStatus::from_raw(signal).to_string().replace(':', "") + cause
}

#[cfg(not(unix))]
pub(super) fn describe_signal(signal: i32) -> String {
    format!("signal {signal}")
}
