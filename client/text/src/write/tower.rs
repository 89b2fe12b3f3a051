//! Towers in the judge's format.

use cubes_solver::{Face, Layer};

use super::text_buffer::{Cursor, InlineString, NumberSequence, TextBuffer};

/// A blank line, `Case #`, a `u64` and a `u32`, with their newlines.
const MAX_HEADING_BYTES: usize = 1 + 6 + 20 + 10 + 2;
/// A `u32` and ` bottom`, with a newline.
const MAX_LINE_BYTES: usize = 10 + 7 + 1;

/// What follows the cube's number, for each face.
static FACE_SUFFIXES: [InlineString<16>; 6] = {
    let mut suffixes = [InlineString::new(" "); 6];
    let mut face = 0;
    while face < 6 {
        suffixes[face] = suffixes[face].with_text(Face::ALL[face].name()).with_text("\n");
        face += 1;
    }
    suffixes
};

/// The whole line for each placement of the first 512 cubes, which covers the judge's limit.
static LAYER_LINES: [InlineString<16>; 6 * 512] = {
    let mut lines = [InlineString::new(""); _];
    let mut placement = 0;
    while placement < 6 * 512 {
        let Layer { cube_number, top_face } = Layer::from_placement(placement as u32);
        let number = InlineString::new("").with_number(cube_number as u64);
        lines[placement] = number.with_text(" ").with_text(top_face.name()).with_text("\n");
        placement += 1;
    }
    lines
};

/// Appends a case in the judge's format. `placements` may be only the top part of the tower.
#[inline(always)]
pub(super) fn write_case(
    case_number: u64,
    height: usize,
    placements: &[u32],
    text: &mut TextBuffer,
) {
    text.append(
        MAX_HEADING_BYTES + MAX_LINE_BYTES * placements.len(),
        #[inline(always)]
        |cursor| {
            cursor.push::<8>(if case_number > 1 {
                const { &InlineString::new("\nCase #") }
            } else {
                const { &InlineString::new("Case #") }
            });
            for number in [case_number, height as u64] {
                cursor.push_number(number);
                cursor.push::<2>(const { &InlineString::new("\n") });
            }
            push_layers(placements, cursor);
        },
    );
}

/// Appends more of the tower that [`write_case`] started.
pub(super) fn write_layers(placements: &[u32], text: &mut TextBuffer) {
    text.append(
        MAX_LINE_BYTES * placements.len(),
        #[inline(always)]
        |cursor| push_layers(placements, cursor),
    );
}

#[inline(always)]
fn push_layers(placements: &[u32], cursor: &mut Cursor<'_>) {
    let mut cube_numbers = NumberSequence::new();
    for &placement in placements {
        if let Some(line) = LAYER_LINES.get(placement as usize) {
            cursor.push(line);
        } else {
            let Layer { cube_number, top_face } = Layer::from_placement(placement);
            cube_numbers.push_next(cube_number.into(), cursor);
            cursor.push(&FACE_SUFFIXES[top_face as usize]);
        }
    }
}
