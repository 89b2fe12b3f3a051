//! Corners in the judge's format.

use cubes_solver::{Corner, Cube, Face};

use super::text_buffer::{InlineString, TextBuffer};
use crate::problem::get_color_word;

/// The judge's word for whether a corner was found.
pub const fn format_verdict(found: bool) -> &'static str {
    if found { "YES" } else { "NO" }
}

/// Appends the answers in the judge's format.
pub(super) fn write_corners(corners: &[Option<Corner>], text: &mut TextBuffer) {
    /// The lines for four answers, indexed by one bit for each.
    static FOUR_LINES: [InlineString<32>; 16] = {
        let mut table = [InlineString::new(""); 16];
        let mut bit = 0;
        while bit < 4 * table.len() {
            table[bit / 4] = table[bit / 4]
                .with_text(format_verdict((bit / 4) >> (bit % 4) & 1 == 1))
                .with_text("\n");
            bit += 1;
        }
        table
    };
    let (groups, rest) = corners.as_chunks::<4>();
    text.append(4 * "YES\n".len() * groups.len(), |cursor| {
        for group in groups {
            let index =
                group.iter().rfold(0, |bits, corner| 2 * bits + usize::from(corner.is_some()));
            cursor.push(&FOUR_LINES[index]);
        }
    });
    for corner in rest {
        text.push_line(format_verdict(corner.is_some()));
    }
}

/// The reason for the answer, as a clause.
pub fn format_reason(cube: &Cube, corner: Option<Corner>) -> String {
    let Some(faces) = corner.map(Corner::faces) else { return "no corner is one color".to_owned() };
    let [first, second, third] = faces.map(Face::name);
    let color = get_color_word(cube[faces[0] as usize]);
    ["the ", first, ", ", second, " and ", third, " faces are ", color].concat()
}
