//! The two problems, and the limits and words in their statements.

use std::fmt;

/// Which problem a file or a program is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Problem {
    /// Tower of Cubes (UVa 10051): the tallest color-matched stack
    Tower,
    /// Chef and Cube (CodeChef CHCUBE): is one corner all one color?
    Corner,
}

impl Problem {
    /// The largest count that the problem's statement allows.
    pub const fn judge_max_cube_count(self) -> u32 {
        match self {
            Self::Tower => 500,
            Self::Corner => 50_000,
        }
    }

    /// The number of colors in the statement.
    pub const fn judge_color_count(self) -> u32 {
        match self {
            Self::Tower => 100,
            Self::Corner => COLOR_WORDS.len() as u32,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tower => "tower",
            Self::Corner => "corner",
        })
    }
}

/// The corner problem's colors. A color is the number of its word, from 1.
pub const COLOR_WORDS: [&str; 6] = ["black", "blue", "red", "green", "yellow", "orange"];

/// The color that `word` names, in any letter case.
pub(crate) fn parse_color_word(word: &[u8]) -> Option<u32> {
    let is_word = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
    (1..).zip(COLOR_WORDS).find_map(|(color, known)| is_word(known).then_some(color))
}

/// The word for one of the corner problem's colors.
pub fn get_color_word(color: u32) -> &'static str {
    COLOR_WORDS[color as usize - 1]
}
