//! What one worker does with a job: solves it if necessary, and formats its answers.

use std::io::Write;

use anyhow::Result;
use cubes_solver::{Batch, BatchSolver};
use cubes_text::answers::Answers;
use cubes_text::read::Scanner;
use cubes_text::write::{Format, SolvedBatch, TextBuffer};

use super::job::Job;
use super::settings::Settings;

/// A job with more text than this is formatted piece by piece, while it is being written.
const MAX_BUFFERED_TEXT_BYTES: usize = 4 << 20;

/// After a job that leaves the solver with more memory than this, the memory is freed.
const MAX_IDLE_SOLVER_BYTES: usize = 32 << 20;

/// The result of a job, ready to write.
pub(super) enum JobOutput {
    /// The job's buffer holds the text.
    Formatted,
    Unformatted(SolvedBatch),
    End(Result<()>),
}

impl JobOutput {
    /// Roughly the bytes that the output holds, with its buffer `text`.
    pub(super) fn memory(&self, text: &TextBuffer) -> usize {
        match self {
            Self::Unformatted(batch) => {
                text.memory() + batch.input.cubes.memory() + batch.answers.memory()
            }
            Self::Formatted | Self::End(_) => text.memory(),
        }
    }

    /// Returns the run's outcome if the run ends here.
    pub(super) fn write(
        self,
        format: Format,
        text: &mut TextBuffer,
        output: &mut dyn Write,
    ) -> Option<Result<()>> {
        let result = match self {
            Self::Formatted => output.write_all(text.as_bytes()).map_err(Into::into),
            Self::Unformatted(batch) => batch.write_to(format, text, output),
            Self::End(outcome) => return Some(outcome),
        };
        result.err().map(Err)
    }
}

/// What one thread reuses from chunk to chunk.
pub(super) struct Worker {
    pub(super) scanner: Scanner,
    settings: Settings,
    solver: BatchSolver,
}

impl Worker {
    pub(super) fn new(settings: Settings) -> Self {
        Self { scanner: Scanner::new(settings.problem), settings, solver: BatchSolver::default() }
    }

    /// Replaces the contents of `text` with the job's text, unless that is too large.
    pub(super) fn run_job(
        &mut self,
        job: Job,
        first_case_number: u64,
        text: &mut TextBuffer,
    ) -> Result<JobOutput> {
        text.clear();
        let (answers, input) = match job {
            Job::Solve(input) => (self.solve_batch(&input)?, input),
            Job::Format { input, answers } => (answers, input),
            Job::End(outcome) => return Ok(JobOutput::End(outcome)),
        };
        let batch = SolvedBatch { first_case_number, input, answers };
        if batch.estimate_text_bytes(self.settings.format) > MAX_BUFFERED_TEXT_BYTES {
            return Ok(JobOutput::Unformatted(batch));
        }
        batch.append_to(self.settings.format, text)?;
        Ok(JobOutput::Formatted)
    }

    fn solve_batch(&mut self, batch: &Batch) -> Result<Answers> {
        let answers = Answers::solve(self.settings.problem, batch, &mut self.solver)?;
        if self.solver.memory() > MAX_IDLE_SOLVER_BYTES {
            self.solver.shrink_to_fit();
        }
        Ok(answers)
    }
}
