//! A unit of work, whose output is written in input order.

use anyhow::Result;
use cubes_solver::Batch;
use cubes_text::answers::Answers;
use cubes_text::problem::Problem;

pub(super) enum Job {
    /// Cases to solve and format. For a server, a large case continues over several such jobs.
    Solve(Batch),
    /// Answers to format, with their cases if the format needs them.
    Format { input: Batch, answers: Answers },
    /// The end of the run, or its error.
    End(Result<()>),
}

impl Job {
    /// The number of cases that start in this job.
    pub(super) fn count_cases(&self, problem: Problem) -> usize {
        match (self, problem) {
            (Self::Solve(batch), Problem::Tower) => batch.case_sizes.len(),
            (Self::Solve(batch), Problem::Corner) => batch.cubes.len(),
            (Self::Format { answers, .. }, _) => answers.case_count(),
            (Self::End(_), _) => 0,
        }
    }

    /// Roughly the bytes that it holds.
    pub(super) fn memory(&self) -> usize {
        match self {
            Self::Solve(batch) => batch.cubes.memory(),
            Self::Format { input, answers } => input.cubes.memory() + answers.memory(),
            Self::End(_) => 0,
        }
    }
}
