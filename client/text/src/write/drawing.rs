//! Answers as drawings: a tower as a stack of boxes, and a cube unfolded.

use std::ops::Range;
use std::sync::LazyLock;

use anstyle::{Ansi256Color, AnsiColor, Style};
use anyhow::{Context, Result};
use cubes_solver::{Color, Corner, Cube, Face, Layer};

use super::corner;
use super::text_buffer::{Cursor, TextBuffer};
use crate::problem::get_color_word;

/// The inner width of a box, in characters. `cube 700000000, bottom up` fits.
const BOX_WIDTH: usize = 26;

/// An upper bound on one line of a tower, with its escape sequences.
const MAX_LINE_BYTES: usize = 128;

/// An upper bound on an unfolded cube, with its heading and its escape sequences.
const MAX_UNFOLDED_CUBE_BYTES: usize = 1024;

/// The escape sequences that start and end each style of a box's edge.
static EDGE_STYLES: LazyLock<[[String; 2]; 6]> = LazyLock::new(|| {
    use AnsiColor::{Blue, Cyan, Green, Magenta, Red, Yellow};
    [Cyan, Red, Green, Yellow, Blue, Magenta].map(|color| {
        let style = Style::new().bold().fg_color(Some(color.into()));
        [format!("{style}"), format!("{style:#}")]
    })
});

/// The terminal color for each color word. Black is drawn gray, to show on any background.
const FACE_COLORS: [u8; 6] = [244, 33, 196, 34, 178, 208];

/// The text inside a face, indexed by `is_colored`, by `is_in_corner`, and by its color from 0.
static FACE_LABELS: LazyLock<[[[String; 6]; 2]; 2]> = LazyLock::new(|| {
    [false, true].map(|is_colored| {
        [false, true].map(|is_in_corner| {
            std::array::from_fn(|index| format_face_label(index, is_in_corner, is_colored))
        })
    })
});

pub(super) fn write_tower_heading(
    case_number: u64,
    cube_count: usize,
    height: usize,
    text: &mut TextBuffer,
) {
    text.append(MAX_LINE_BYTES, |cursor| {
        cursor.push_text(if case_number > 1 { "\nCase #" } else { "Case #" });
        cursor.push_number(case_number);
        cursor.push_text(": height ");
        cursor.push_number(height as u64);
        cursor.push_text(", from ");
        cursor.push_number(cube_count as u64);
        cursor.push_text(if cube_count == 1 { " cube\n" } else { " cubes\n" });
    });
}

/// Draws the layers at `indexes` of the tower in `placements`. Each edge shows its color.
pub(super) fn draw_layers<C: Color>(
    cubes: &[Cube<C>],
    placements: &[u32],
    indexes: Range<usize>,
    is_colored: bool,
    text: &mut TextBuffer,
) -> Result<()> {
    for index in indexes {
        let layer @ Layer { cube_number, top_face } = Layer::from_placement(placements[index]);
        let cube = cubes.get(cube_number as usize - 1).with_context(|| {
            format!("the answer has cube {cube_number}, but its case has only {}", cubes.len())
        })?;
        text.append(3 * MAX_LINE_BYTES, |cursor| {
            let ends = if index == 0 { ['┌', '┐'] } else { ['├', '┤'] };
            push_edge(ends, cube[top_face as usize].into(), is_colored, cursor);
            push_layer_label(layer, cursor);
            if index + 1 == placements.len() {
                let bottom_color = cube[top_face.opposite() as usize].into();
                push_edge(['└', '┘'], bottom_color, is_colored, cursor);
            }
        });
    }
    Ok(())
}

#[inline(always)]
fn push_edge([left, right]: [char; 2], color: u32, is_colored: bool, cursor: &mut Cursor<'_>) {
    let style = is_colored.then(|| &EDGE_STYLES[color as usize % EDGE_STYLES.len()]);
    let padding = BOX_WIDTH - " color  ".len() - count_digits(color);
    let push_rule = |cursor: &mut Cursor<'_>, width: usize| {
        cursor.push_prefix("─────────", width * '─'.len_utf8());
    };
    cursor.push_char(left);
    if let Some([start, _]) = style {
        cursor.push_text(start);
    }
    push_rule(cursor, padding / 2);
    cursor.push_text(" color ");
    cursor.push_number(color.into());
    cursor.push_text(" ");
    push_rule(cursor, padding.div_ceil(2));
    if let Some([_, end]) = style {
        cursor.push_text(end);
    }
    cursor.push_char(right);
    cursor.push_text("\n");
}

#[inline(always)]
fn push_layer_label(Layer { cube_number, top_face }: Layer, cursor: &mut Cursor<'_>) {
    const SPACES: &str = "        ";
    let face_name = top_face.name();
    let padding = BOX_WIDTH - "cube ,  up".len() - count_digits(cube_number) - face_name.len();
    cursor.push_text("│");
    cursor.push_prefix(SPACES, padding / 2);
    cursor.push_text("cube ");
    cursor.push_number(cube_number.into());
    cursor.push_text(", ");
    cursor.push_text(face_name);
    cursor.push_text(" up");
    cursor.push_prefix(SPACES, padding.div_ceil(2));
    cursor.push_text("│\n");
}

fn count_digits(number: u32) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}

/// Draws the cube unfolded, with the corner's three faces starred.
pub(super) fn draw_corner(
    case_number: u64,
    cube: &Cube,
    corner: Option<Corner>,
    is_colored: bool,
    text: &mut TextBuffer,
) {
    let [front, back, left, right, top, bottom] = Face::ALL.map(|face| {
        let is_in_corner = corner.is_some_and(|corner| corner.faces().contains(&face));
        let labels = &FACE_LABELS[usize::from(is_colored)][usize::from(is_in_corner)];
        labels[cube[face as usize] as usize - 1].as_str()
    });
    #[rustfmt::skip]
    let parts = [
        ": ", corner::format_verdict(corner.is_some()), ", ", &corner::format_reason(cube, corner), "\n",
        "           ┌─── top ──┐\n",
        "           │", top, "│\n",
        "┌── left ──┼── front ─┼── right ─┬── back ──┐\n",
        "│", left, "│", front, "│", right, "│", back, "│\n",
        "└──────────┼─ bottom ─┼──────────┴──────────┘\n",
        "           │", bottom, "│\n",
        "           └──────────┘\n",
    ];
    text.append(MAX_UNFOLDED_CUBE_BYTES, |cursor| {
        cursor.push_text(if case_number > 1 { "\nCube #" } else { "Cube #" });
        cursor.push_number(case_number);
        for part in parts {
            cursor.push_text(part);
        }
    });
}

fn format_face_label(color_index: usize, is_in_corner: bool, is_colored: bool) -> String {
    let mut label = get_color_word(color_index as u32 + 1).to_owned();
    let mut style = Style::new().fg_color(Some(Ansi256Color(FACE_COLORS[color_index]).into()));
    if is_in_corner {
        label = format!("*{label}*");
        style = style.bold().invert();
    }
    let style = if is_colored { style } else { Style::new() };
    format!("{style}{label:^10}{style:#}")
}

#[cfg(test)]
mod tests {
    use cubes_solver::MAX_CUBES;

    use super::*;

    #[test]
    fn centers_labels_of_every_length() {
        for number in (0..9).map(|power| 10u32.pow(power)).chain([MAX_CUBES]) {
            for face in Face::ALL {
                let color = [0, number, u32::MAX][face as usize % 3];
                let mut text = TextBuffer::default();
                text.append(2 * MAX_LINE_BYTES, |cursor| {
                    push_edge(['├', '┤'], color, false, cursor);
                    push_layer_label(Layer::new(number, face), cursor);
                });
                let edge = format!(" color {color} ");
                let label = format!("cube {number}, {} up", face.name());
                let expected = format!("├{edge:─^BOX_WIDTH$}┤\n│{label:^BOX_WIDTH$}│\n");
                assert_eq!(String::from_utf8_lossy(text.as_bytes()), expected);
            }
        }
    }
}
