//! Recognizes a title or a header row before the first count.

use cubes_solver::Face;

use super::lexer::{parse_number, strip_quotes};
use crate::problem::parse_color_word;

pub(super) const MAX_TITLES: usize = 3;
pub(super) const MAX_TITLE_CHARACTERS: u64 = 1000;

/// Other words for the faces, in the same order.
const FACE_SYNONYMS: [&str; 6] = ["front", "rear", "left", "right", "up", "down"];

/// The classification of a complete line.
pub(super) enum TitleKind {
    Title,
    /// It holds six numbers, so it may be a cube, and skipping it could lose one.
    Data,
    FacesOutOfOrder,
}

/// A line that starts like a title.
#[derive(Clone)]
pub(super) struct Title {
    pub(super) column: u64,
    items: Vec<String>,
}

impl Title {
    /// Starts a title, if `first_item` begins with a letter or `#` and is not a color word.
    pub(super) fn start(first_item: &[u8], column: u64) -> Option<Self> {
        let item = strip_quotes(first_item);
        let first = item
            .strip_prefix(b"\"")
            .unwrap_or(item)
            .utf8_chunks()
            .next()?
            .valid()
            .chars()
            .next()?;
        // A NUL byte means a binary file, or UTF-16 without a byte-order mark.
        let is_title = (first == '#' || first.is_alphabetic())
            && parse_color_word(item).is_none()
            && !item.contains(&0);
        is_title.then(|| Self { column, items: Vec::new() })
    }

    pub(super) fn push(&mut self, item: &[u8]) {
        self.items.push(String::from_utf8_lossy(strip_quotes(item)).into_owned());
    }

    pub(super) fn text(&self) -> String {
        self.items.join(" ")
    }

    pub(super) fn classify(&self) -> TitleKind {
        if self.items.iter().filter(|item| parse_number(item.as_bytes()).is_some()).count() >= 6 {
            return TitleKind::Data;
        }
        let text = self.text().to_lowercase();
        let words: Vec<_> = text
            .split(|letter: char| !letter.is_alphabetic())
            .filter(|word| !word.is_empty())
            .collect();
        if has_faces_out_of_order(&words) || has_initials_out_of_order(&words) {
            return TitleKind::FacesOutOfOrder;
        }
        TitleKind::Title
    }
}

/// A title may mention a face or two, as in "from top to bottom". A header names more.
fn has_faces_out_of_order(words: &[&str]) -> bool {
    let is_named = |word: &str, face: Face| {
        let rest =
            word.strip_prefix(face.name()).or(word.strip_prefix(FACE_SYNONYMS[face as usize]));
        rest.is_some_and(|rest| ["", "face", "side", "color", "colour"].contains(&rest))
    };
    let faces: Vec<_> = words
        .iter()
        .filter_map(|word| Face::ALL.into_iter().find(|&face| is_named(word, face)))
        .collect();
    faces.len() > 2 && faces != Face::ALL
}

fn has_initials_out_of_order(words: &[&str]) -> bool {
    let initials = words.concat();
    let is_header = words.len() == 6
        && initials.len() == 6
        && initials.chars().all(|letter| "fblrtud".contains(letter));
    is_header && !["fblrtb", "fblrud", "fblrtd"].contains(&initials.as_str())
}
