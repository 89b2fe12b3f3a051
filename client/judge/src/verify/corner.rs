//! Checks one line of corner output.

use cubes_solver::{Cube, find_corner};
use cubes_text::write::corner::{format_reason, format_verdict};

use super::output::{Output, Rejection};

pub(super) fn check(output: &mut Output, cube: &Cube) -> Result<(), Rejection> {
    let separator = output.start_next_case("\n");
    let answer = output.read(separator, "YES or NO", |answer, layout| {
        [false, true].into_iter().find(|&found| layout.matches(answer, format_verdict(found)))
    })?;
    match find_corner(cube) {
        corner if corner.is_some() == answer => Ok(()),
        corner => Err(output.reject(format_args!(
            "{}, but {}",
            format_verdict(answer),
            format_reason(cube, corner)
        ))),
    }
}
