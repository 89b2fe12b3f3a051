//! The solver's work on a small case, one row for each cube.

use std::collections::BTreeSet;

use cubes_solver::{Cube, Face, TooManyCubes, TowerBuilder};

use super::text_buffer::TextBuffer;

/// A longer table would not help anyone to follow the method.
pub const MAX_CUBES: u32 = 50;

const INTRODUCTION: &str = "\
For each color, the solver keeps the height of the tallest tower with that color underneath.
Each cube in turn goes under the towers that match its faces, and so raises some of the heights.";

/// Appends the table for one case.
pub(super) fn write_table(
    is_first_case: bool,
    cubes: &[Cube],
    text: &mut TextBuffer,
) -> Result<(), TooManyCubes> {
    let max_color_width = cubes.iter().flatten().map(|color| color.to_string().len()).max();
    let width = max_color_width.unwrap_or(0).max("bottom".len());
    let format_row = |cube: &str, faces: [String; 6], raised: &str| {
        let faces = faces.map(|face| format!("{face:>width$}")).join(" ");
        format!("{cube:>4} {faces}   {raised}")
    };
    if is_first_case {
        text.push_line(INTRODUCTION);
    }
    text.push_line("");
    text.push_line(&format_row(
        "cube",
        Face::ALL.map(|face| face.name().to_owned()),
        "heights raised",
    ));

    let mut builder = TowerBuilder::new();
    let mut base_cube_number = 0;
    for (number, cube) in (1..).zip(cubes) {
        let colors = BTreeSet::from(*cube);
        let heights_before: Vec<_> = colors.iter().map(|&color| builder.height_on(color)).collect();
        let height_before = builder.height();
        builder.extend(&[*cube])?;
        if builder.height() > height_before {
            base_cube_number = number;
        }
        let raised = colors
            .iter()
            .zip(heights_before)
            .filter(|&(&color, old)| builder.height_on(color) > old);
        let raised: Vec<_> = raised
            .map(|(&color, _)| format!("color {color} to {}", builder.height_on(color)))
            .collect();
        text.push_line(&format_row(
            &number.to_string(),
            cube.map(|color| color.to_string()),
            &raised.join(", "),
        ));
    }
    let height = builder.height();
    text.push_line(&format!(
        "\nThe greatest height is {height}. Cube {base_cube_number} reaches it first, so it is the base:"
    ));
    Ok(())
}
