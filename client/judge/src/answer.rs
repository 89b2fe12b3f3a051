//! The judge's own answer to a test.

use std::io::Write;

use anyhow::Result;
use cubes_solver::BatchSolver;
use cubes_text::answers::Answers;
use cubes_text::problem::Problem;
use cubes_text::read::{Input, SizeLimit, Source};
use cubes_text::write::{Format, SolvedBatch, TextBuffer};

/// Solves the test in `source`, and writes the answer in the judge's format.
pub fn write_answer(problem: Problem, source: Source, mut output: impl Write) -> Result<()> {
    let mut solver = BatchSolver::default();
    let mut buffer = TextBuffer::default();
    let mut first_case_number = 1;
    Input::new(&source, problem, SizeLimit::NONE, |_| {}).for_each_batch(source, |input| {
        let answers = Answers::solve(problem, &input, &mut solver)?;
        let batch = SolvedBatch { first_case_number, input, answers };
        first_case_number += batch.answers.case_count() as u64;
        batch.write_to(Format::Judge, &mut buffer, &mut output)
    })
}
