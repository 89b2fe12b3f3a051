//! Checks that a test file follows the problem's limits and exact layout.

use std::ops::RangeInclusive;

use cubes_text::problem::{COLOR_WORDS, Problem};
use cubes_text::read::Source;

use super::word_reader::{Layout, ParseError, WordReader};

/// The number of cases, or the first error as `file:line:column: expected ..., found ...`.
/// The outer error means that the file could not be read.
pub fn validate(problem: Problem, source: Source) -> anyhow::Result<Result<u64, String>> {
    let name = source.name.clone();
    let mut words = WordReader::new(source, Layout::EXACT);
    let case_count = match problem {
        Problem::Tower => validate_tower(&mut words),
        Problem::Corner => validate_corner(&mut words),
    };
    let case_count = case_count.and_then(|case_count| words.expect_end("\n").map(|()| case_count));
    let (line, column) = (words.line(), words.column());
    words.check_read_error()?;
    Ok(case_count.map_err(|error| format!("{name}:{line}:{column}: {error}")))
}

fn validate_tower(words: &mut WordReader) -> Result<u64, ParseError> {
    let expected = format!("a color from 1 to {}", Problem::Tower.judge_color_count());
    let mut case_count = 0;
    loop {
        let count = read_count(
            words,
            if case_count == 0 { "" } else { "\n" },
            0..=Problem::Tower.judge_max_cube_count(),
        )?;
        if count == 0 {
            return Ok(case_count);
        }
        // These are the colors from 1 to 100, with no leading zero.
        read_cubes(words, count, &expected, |text| match text {
            [b'1', b'0', b'0', ..] => Some(3),
            [b'1'..=b'9', next, ..] => Some(1 + usize::from(next.is_ascii_digit())),
            [b'1'..=b'9'] => Some(1),
            _ => None,
        })?;
        case_count += 1;
    }
}

fn validate_corner(words: &mut WordReader) -> Result<u64, ParseError> {
    let count = read_count(words, "", 1..=Problem::Corner.judge_max_cube_count())?;
    let expected = format!("a color ({})", COLOR_WORDS.join(", "));
    read_cubes(words, count, &expected, |text| {
        let lengths =
            COLOR_WORDS.map(|word| word.len() * usize::from(text.starts_with(word.as_bytes())));
        Some(lengths.iter().sum()).filter(|&len| len > 0)
    })?;
    Ok(count.into())
}

fn read_count(
    words: &mut WordReader,
    separator: &str,
    range: RangeInclusive<u32>,
) -> Result<u32, ParseError> {
    let expected = format_args!("a number of cubes from {} to {}", *range.start(), *range.end());
    words.read(separator, expected, |word, layout| {
        layout.parse_number(word).filter(|count| range.contains(count))
    })
}

/// Reads `count` lines of six colors. `match_color` gives the length of the color that starts a text.
fn read_cubes(
    words: &mut WordReader,
    mut count: u32,
    expected: &str,
    match_color: impl Fn(&[u8]) -> Option<usize>,
) -> Result<(), ParseError> {
    let match_line = |line: &[u8]| {
        (1..6).try_fold(match_color(line)?, |len, _| {
            Some(len + 1 + match_color(line[len..].strip_prefix(b" ")?)?)
        })
    };
    loop {
        count -= words.skip_valid_lines(count, match_line);
        if count == 0 {
            return Ok(());
        }
        // This line is wrong, or runs past the end of the buffer.
        for separator in ["\n", " ", " ", " ", " ", " "] {
            words.read(separator, expected, |word, _| {
                match_color(word).filter(|&len| len == word.len())
            })?;
        }
        count -= 1;
    }
}
