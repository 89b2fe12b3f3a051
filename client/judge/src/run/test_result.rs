//! The result of one submission on one test.

use super::excerpt::Excerpt;
use super::process::Usage;
use crate::verify::Rejection;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Accepted,
    WrongAnswer,
    TimeLimit,
    MemoryLimit,
    OutputLimit,
    Crash,
    CompileError,
    CannotRun,
}

impl Verdict {
    pub(super) fn name(self) -> &'static str {
        self.names().0
    }

    pub(super) fn abbreviation(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Accepted => ("accepted", "ok"),
            Self::WrongAnswer => ("wrong-answer", "WA"),
            Self::TimeLimit => ("time-limit", "TL"),
            Self::MemoryLimit => ("memory-limit", "ML"),
            Self::OutputLimit => ("output-limit", "OL"),
            Self::Crash => ("crash", "CR"),
            Self::CompileError => ("compile-error", "CE"),
            Self::CannotRun => ("cannot-run", "--"),
        }
    }

    /// Whether the submission was started. If not, the verdict is the same on every test.
    pub(super) fn has_run(self) -> bool {
        !matches!(self, Self::CompileError | Self::CannotRun)
    }
}

#[derive(Clone)]
pub(super) struct TestResult {
    pub(super) verdict: Verdict,
    /// One printable line that describes the failure. It is empty for an accepted run.
    pub(super) message: String,
    pub(super) usage: Usage,
}

impl TestResult {
    pub(super) fn is_accepted(&self) -> bool {
        self.verdict == Verdict::Accepted
    }
}

/// A result, and the output that a failure report shows with it.
#[derive(Clone)]
pub(super) struct RunRecord {
    pub(super) result: TestResult,
    pub(super) stdout: Excerpt,
    pub(super) stderr: Excerpt,
    /// The first difference between the output and the judge's exact layout.
    pub(super) layout_error: Option<Rejection>,
}

/// Why a submission cannot be run on any test.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum SubmissionError {
    CompileError(String),
    CannotRun(String),
}

impl From<SubmissionError> for RunRecord {
    fn from(error: SubmissionError) -> Self {
        let (verdict, message) = match error {
            SubmissionError::CompileError(reason) => {
                (Verdict::CompileError, format!("compile error: {reason}"))
            }
            SubmissionError::CannotRun(message) => (Verdict::CannotRun, message),
        };
        Self {
            result: TestResult { verdict, message, usage: Usage::default() },
            stdout: Excerpt::default(),
            stderr: Excerpt::default(),
            layout_error: None,
        }
    }
}
