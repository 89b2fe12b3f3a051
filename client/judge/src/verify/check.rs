//! Checks outputs against an input. Any tallest tower is accepted.

use anyhow::Result;
use cubes_solver::{BatchSolver, Towers, with_cubes};
use cubes_text::problem::Problem;
use cubes_text::read::{Input, Source};

use super::output::{Output, Rejection};
use super::word_reader::WordReader;
use super::{corner, tower};

/// The result of [`check_outputs`].
pub struct CheckResult {
    /// The number of cases in the input.
    pub case_count: u64,
    /// The first error in each output, if it has one.
    pub rejections: Vec<Option<Rejection>>,
}

/// Checks each of `outputs` against `input`, whose text is in `source`.
///
/// It fails if the input is invalid, or a file cannot be read. The input is read to its end even if
/// every output is already rejected, because no verdict on an invalid input could be trusted.
pub fn check_outputs(
    source: Source,
    input: Input,
    outputs: Vec<WordReader>,
) -> Result<CheckResult> {
    let mut outputs: Vec<_> =
        outputs.into_iter().map(|words| Output { words, case_number: 0 }).collect();
    let mut rejections = vec![None; outputs.len()];
    let mut check_each = |check: &dyn Fn(&mut Output) -> Result<(), Rejection>| {
        for (output, rejection) in outputs.iter_mut().zip(&mut rejections) {
            if rejection.is_none() {
                *rejection = check(output).err();
            }
        }
    };

    let problem = input.parser.problem();
    let (mut solver, mut towers, mut case_count) = (BatchSolver::default(), Towers::default(), 0);
    input.for_each_batch(source, |batch| {
        if problem == Problem::Corner {
            let cubes = batch.cubes.to_vec(0..batch.cubes.len());
            case_count += cubes.len() as u64;
            check_each(&|output| cubes.iter().try_for_each(|cube| corner::check(output, cube)));
            return Ok(());
        }
        case_count += batch.case_sizes.len() as u64;
        towers.clear();
        solver.solve(&batch, &mut towers)?;
        for (case, &max_height) in batch.case_ranges().zip(&towers.heights) {
            with_cubes!(&batch.cubes, cubes => {
                check_each(&|output| tower::check(output, &cubes[case.clone()], max_height as usize));
            });
        }
        Ok(())
    })?;
    check_each(&Output::check_end);
    outputs.into_iter().try_for_each(|output| output.words.check_read_error())?;
    Ok(CheckResult { case_count, rejections })
}
