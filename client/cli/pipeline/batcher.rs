//! Parses chunks in order, and turns their cases into jobs.
//!
//! The complete cases in a chunk become one job. A case that continues past the chunk's end waits
//! for the next chunk. A large case does not wait: it goes to the solver or the server in parts.

use std::{io, mem};

use anyhow::Result;
use cubes_solver::{Batch, BatchSolver};
use cubes_text::answers::Answers;
use cubes_text::read::{Chunk, Input};

use super::job::Job;
use super::settings::Settings;

/// A case counts as large when this many of its cubes are buffered.
const LARGE_CASE_CUBES: usize = 1 << 17;

pub(super) struct Batcher {
    input: Input,
    settings: Settings,
    /// It starts below the setting and doubles, so that a server gets work early.
    batch_bytes: usize,
    large_case: Option<LargeCase>,
}

struct LargeCase {
    missing_cube_count: usize,
    /// It is unused if a server solves the case.
    solver: BatchSolver,
}

impl Batcher {
    pub(super) fn new(input: Input, settings: Settings) -> Self {
        Self { input, settings, batch_bytes: settings.batch_bytes / 8, large_case: None }
    }

    pub(super) fn is_in_large_case(&self) -> bool {
        self.large_case.is_some()
    }

    /// Returns the jobs that `chunk` completes. The last job of the input is [`Job::End`].
    pub(super) fn feed(&mut self, chunk: io::Result<&Chunk>) -> Vec<Job> {
        let has_ended = self.input.feed(chunk);
        let cubes = &self.input.parser.batch.cubes;
        let bytes_per_cube = cubes.bytes_per_cube();
        let mut jobs = Vec::new();
        if matches!(has_ended, Ok(false)) && cubes.len() * bytes_per_cube < self.batch_bytes {
            return jobs;
        }
        match self.push_jobs(&mut jobs).and(has_ended) {
            Ok(false) => {
                self.batch_bytes = self.settings.batch_bytes.min(2 * self.batch_bytes);
                // The extra eighth is for the chunk that fills the batch.
                self.input.parser.batch.cubes.reserve(self.batch_bytes / 8 * 9 / bytes_per_cube);
            }
            result => jobs.push(Job::End(result.map(drop))),
        }
        jobs
    }

    fn push_jobs(&mut self, jobs: &mut Vec<Job>) -> Result<()> {
        self.continue_large_case(Vec::new(), jobs)?;
        if self.is_in_large_case() {
            return Ok(());
        }
        jobs.extend(self.input.parser.take_whole_cases().map(Job::Solve));

        let open_case = &mut self.input.parser.batch;
        if open_case.cubes.len() >= LARGE_CASE_CUBES && !self.settings.format.needs_input() {
            let case_sizes = mem::take(&mut open_case.case_sizes);
            let missing_cube_count = case_sizes[0] as usize;
            self.large_case =
                Some(LargeCase { missing_cube_count, solver: BatchSolver::default() });
            self.continue_large_case(case_sizes, jobs)?;
        }
        Ok(())
    }

    /// Passes on the buffered cubes of the large case, if there is one. Only its first part has
    /// `case_sizes`.
    fn continue_large_case(&mut self, case_sizes: Vec<u32>, jobs: &mut Vec<Job>) -> Result<()> {
        let Some(case) = &mut self.large_case else { return Ok(()) };
        let buffered = &mut self.input.parser.batch.cubes;
        let later_cubes = buffered.split_off(buffered.len().min(case.missing_cube_count));
        let part = Batch { case_sizes, cubes: mem::replace(buffered, later_cubes) };
        case.missing_cube_count -= part.cubes.len();

        if self.settings.is_remote {
            jobs.push(Job::Solve(part));
        } else {
            let answers = Answers::solve(self.settings.problem, &part, &mut case.solver)?;
            if answers.case_count() > 0 {
                jobs.push(Job::Format { input: Batch::default(), answers });
            }
        }
        self.large_case.take_if(|case| case.missing_cube_count == 0);
        Ok(())
    }
}
