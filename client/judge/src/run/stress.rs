//! Searches for an input on which a submission fails.

use std::time::{Duration, Instant};

use anyhow::Result;
use cubes_text::problem::Problem;

use super::failure::Failure;
use super::runner::Runner;
use super::submission::Submission;
use super::suite::Test;
use crate::generate::{Generator, Shape, Sizes};
use crate::verify::Rejection;

/// The number of cases and the largest case in each round. Small inputs come first, because they
/// shrink best.
const TOWER_ROUNDS: [(u32, u32); 6] = [(40, 2), (40, 3), (10, 500), (30, 8), (20, 50), (1, 20)];
const CORNER_ROUNDS: [(u32, u32); 3] = [(1, 30), (1, 50_000), (1, 1000)];

/// A search for a failing input of one submission.
pub struct StressTest<'a> {
    /// The rules of each run.
    pub runner: Runner,
    /// The submission to test.
    pub submission: &'a Submission,
    /// Determines the inputs and their order.
    pub seed: u64,
    /// The time to search, and then again to shrink.
    pub duration: Duration,
    /// Called with a description of each step as it starts.
    pub on_progress: &'a dyn Fn(String),
}

/// How a search ended.
pub enum Outcome {
    /// The submission passed every input.
    Passed(PassSummary),
    /// The submission failed on some input.
    Failed(Box<Failure>),
}

/// The statistics of a search that found no failure.
#[derive(Default)]
pub struct PassSummary {
    /// The number of inputs.
    pub input_count: u64,
    /// The CPU time of the slowest run with the usual limit.
    pub max_cpu_time: Duration,
    /// The first difference between an output and the exact layout.
    pub layout_error: Option<Rejection>,
}

impl StressTest<'_> {
    /// Runs the submission until it fails or `duration` has elapsed.
    pub async fn search(&self) -> Result<Outcome> {
        let Self { runner, submission, duration, on_progress, .. } = *self;
        let mut summary = PassSummary::default();
        for (shape, sizes) in self.plan_inputs() {
            on_progress(format!("trying input {}, {}", summary.input_count + 1, shape.name()));
            let seed = self.seed.rotate_left(32) ^ summary.input_count;
            let cases = Generator::new(runner.problem, shape, sizes, seed).into_cases();
            let test = Test::new(runner.problem, cases)?;
            let record = runner.run(submission, &test).await?;
            if !record.result.is_accepted() {
                on_progress("shrinking a failing input".to_owned());
                let failure =
                    Failure::new(test, record).shrink(runner, submission, duration).await?;
                return Ok(Outcome::Failed(Box::new(failure)));
            }
            summary.input_count += 1;
            if test.time_multiplier() == 1 {
                summary.max_cpu_time = summary.max_cpu_time.max(record.result.usage.cpu_time);
            }
            summary.layout_error = summary.layout_error.or(record.layout_error);
        }
        Ok(Outcome::Passed(summary))
    }

    /// The inputs to try. However slow the program is, it gets every shape at a small size, and at
    /// the size that `grade` uses.
    fn plan_inputs(&self) -> impl Iterator<Item = (Shape, Sizes)> {
        let (problem, deadline) = (self.runner.problem, Instant::now() + self.duration);
        let rounds: &[_] = match problem {
            Problem::Tower => &TOWER_ROUNDS,
            Problem::Corner => &CORNER_ROUNDS,
        };
        let list_round_inputs = move |&(cases, cubes): &(u32, u32)| {
            let sizes = Sizes {
                case_count: cases,
                max_cube_count: cubes,
                color_count: problem.judge_color_count(),
            };
            let shapes = Shape::all(problem).filter(|&shape| shape != Shape::ManyCases);
            shapes.map(move |shape| (shape, sizes))
        };
        let later_rounds = rounds.iter().cycle().skip(1).flat_map(list_round_inputs);
        list_round_inputs(&rounds[0])
            .chain(later_rounds.take_while(move |_| Instant::now() < deadline))
            .chain(
                Shape::all(problem).map(move |shape| (shape, Sizes::default_for(problem, shape))),
            )
    }
}
