//! Answers as JSON Lines. No value needs escaping.
//!
//! ```text
//! {"case":1,"height":1,"layers":[{"cube_number":1,"top_face":"front"}]}
//! {"case":1,"found":true,"corner":["front","left","top"]}
//! ```

use cubes_solver::{Corner, Face, Layer};

use super::text_buffer::{InlineString, TextBuffer};

/// An upper bound on the start of a tower, on one layer, and on one corner.
const MAX_ITEM_BYTES: usize = 96;

/// What follows the cube's number, for each face.
static LAYER_SUFFIXES: [InlineString<32>; 6] = {
    let mut suffixes = [InlineString::new(r#","top_face":""#); 6];
    let mut face = 0;
    while face < 6 {
        suffixes[face] = suffixes[face].with_text(Face::ALL[face].name()).with_text(r#""}"#);
        face += 1;
    }
    suffixes
};

pub(super) fn write_tower_start(case_number: u64, height: usize, text: &mut TextBuffer) {
    text.append(MAX_ITEM_BYTES, |cursor| {
        cursor.push_text(r#"{"case":"#);
        cursor.push_number(case_number);
        cursor.push_text(r#","height":"#);
        cursor.push_number(height as u64);
        cursor.push_text(r#","layers":["#);
    });
}

/// `starts_tower` says whether `placements` start with the top layer.
pub(super) fn write_layers(placements: &[u32], starts_tower: bool, text: &mut TextBuffer) {
    text.append(MAX_ITEM_BYTES * placements.len(), |cursor| {
        for (index, &placement) in placements.iter().enumerate() {
            if index > 0 || !starts_tower {
                cursor.push_text(",");
            }
            let Layer { cube_number, top_face } = Layer::from_placement(placement);
            cursor.push_text(r#"{"cube_number":"#);
            cursor.push_number(cube_number.into());
            cursor.push(&LAYER_SUFFIXES[top_face as usize]);
        }
    });
}

pub(super) fn write_tower_end(text: &mut TextBuffer) {
    text.push_line("]}");
}

pub(super) fn write_corner(case_number: u64, corner: Option<Corner>, text: &mut TextBuffer) {
    text.append(MAX_ITEM_BYTES, |cursor| {
        cursor.push_text(r#"{"case":"#);
        cursor.push_number(case_number);
        match corner.map(|corner| corner.faces().map(Face::name)) {
            Some([first, second, third]) => {
                cursor.push_text(r#","found":true,"corner":[""#);
                for part in [first, r#"",""#, second, r#"",""#, third, r#""]"#] {
                    cursor.push_text(part);
                }
            }
            None => cursor.push_text(r#","found":false,"corner":null"#),
        }
        cursor.push_text("}\n");
    });
}
