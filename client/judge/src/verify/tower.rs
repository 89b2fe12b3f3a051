//! Checks one case of tower output.

use core::fmt::NumBuffer;

use cubes_solver::{Color, Cube, Face, Layer, TowerCheck, WrongTower};

use super::output::{Output, Rejection};
use super::word_reader::Layout;

pub(super) fn check(
    output: &mut Output,
    cubes: &[Cube<impl Color>],
    max_height: usize,
) -> Result<(), Rejection> {
    check_heading(output)?;
    let height =
        output.read("\n", "the tower's height", |word, layout| layout.parse_number(word))?;
    let height_line = output.words.line();

    let mut tower = TowerCheck::with_color_type(cubes);
    let mut layer_count = 0;
    loop {
        // An illegal layer is left for the code below, which says what is wrong with it.
        layer_count += output.words.skip_valid_lines(height - layer_count, |line| {
            parse_layer_line(line).and_then(|(layer, len)| tower.push(layer).ok().map(|()| len))
        });
        if layer_count == height {
            break;
        }
        // `None` is the next heading: the tower has fewer lines than its height.
        let cube_number = output.read("\n", "a cube's number", |word, layout| {
            layout
                .parse_number(word)
                .map(Some)
                .or_else(|| layout.matches(word, "Case").then_some(None))
        })?;
        let cube_number = cube_number.ok_or_else(|| {
            output.reject(format_args!(
                "the height is {height}, but the tower ends after {layer_count}"
            ))
        })?;
        let top_face =
            output.read(" ", "front, back, left, right, top or bottom", |word, layout| {
                Face::ALL.into_iter().find(|face| layout.matches(word, face.name()))
            })?;
        tower
            .push(Layer { cube_number, top_face })
            .map_err(|illegal| output.reject(WrongTower::Illegal(top_face, illegal)))?;
        layer_count += 1;
    }
    tower.finish(max_height).map_err(|too_short| output.reject_at_line(height_line, too_short))
}

/// The layer on a whole line in the statement's exact layout, and the line's length.
#[inline]
fn parse_layer_line(line: &[u8]) -> Option<(Layer, usize)> {
    let (number, rest) = line.split_at(line.iter().position(|byte| !byte.is_ascii_digit())?);
    let cube_number = Layout::EXACT.parse_number(number)?;
    Face::ALL.into_iter().find_map(|top_face| {
        let after = rest.strip_prefix(b" ")?.strip_prefix(top_face.name().as_bytes())?;
        let layer = Layer { cube_number, top_face };
        after.starts_with(b"\n").then_some((layer, line.len() - after.len()))
    })
}

/// `Case #7`. Without exact spacing, there may be a space on either side of the `#`.
fn check_heading(output: &mut Output) -> Result<(), Rejection> {
    let mut separator = output.start_next_case("\n\n");
    let case = output.case_number;
    let heading = ["Case#", case.format_into(&mut NumBuffer::new())].concat();
    let mut rest = heading.as_str();
    while !rest.is_empty() {
        // `None` is a layer: the tower before has more lines than its height.
        let matched = output.read(separator, format_args!("`Case #{case}`"), |word, layout| {
            if case > 1 && rest.starts_with('C') && layout.parse_number(word).is_some() {
                return Some(None);
            }
            let (start, after) = rest.split_at_checked(word.len())?;
            let may_end_here = match layout.exact_spacing {
                true => matches!((start, after), ("Case", _) | (_, "")) && !start.contains("e#"),
                false => after.is_empty() || after.starts_with('#') || start.ends_with('#'),
            };
            (may_end_here && layout.matches(word, start)).then_some(Some(after))
        })?;
        let Some(after) = matched else {
            output.case_number -= 1;
            return Err(output.reject("the tower has more lines than its height"));
        };
        (rest, separator) = (after, " ");
    }
    Ok(())
}
