//! The answers to a batch of cases, for either problem.

use cubes_solver::{Batch, BatchError, BatchSolver, Corner, Towers, find_corners, with_cubes};

use crate::problem::Problem;

/// The answers to consecutive cases.
#[derive(Debug)]
pub enum Answers {
    /// The tallest tower of each case.
    Towers(Towers),
    /// The corner of each cube.
    Corners(Vec<Option<Corner>>),
}

impl Answers {
    /// Solves the cases that `batch` completes.
    pub fn solve(
        problem: Problem,
        batch: &Batch,
        solver: &mut BatchSolver,
    ) -> Result<Self, BatchError> {
        if problem == Problem::Corner {
            return Ok(Self::Corners(with_cubes!(&batch.cubes, cubes => find_corners(cubes))));
        }
        let mut towers = Towers::default();
        solver.solve(batch, &mut towers)?;
        Ok(Self::Towers(towers))
    }

    /// The number of cases.
    pub fn case_count(&self) -> usize {
        match self {
            Self::Towers(towers) => towers.heights.len(),
            Self::Corners(corners) => corners.len(),
        }
    }

    /// The bytes that the answers hold.
    pub fn memory(&self) -> usize {
        match self {
            Self::Towers(towers) => towers.memory(),
            Self::Corners(corners) => size_of_val(corners.as_slice()),
        }
    }
}
