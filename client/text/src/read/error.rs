//! The message for each error in the input.

use super::grammar::{Grammar, ItemKind, Violation, WHITE_SPACE};
use super::lexer::{Lexer, MAX_ITEM_CHARACTERS, parse_number, strip_quotes};
use super::title::{MAX_TITLE_CHARACTERS, MAX_TITLES, Title};
use crate::display::{format_count, quote_for_message};
use crate::problem::{COLOR_WORDS, Problem, parse_color_word};

const EXPECTED_COUNT: &str = "a number of cubes";
const COUNT_HINT: &str = "; put the number of cubes on a line of its own before the first cube";
const TITLE_HINT: &str = "; if this line is a title, start it with #";

/// The position of an input error, what was expected there, and what was found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: expected {expected}, found {found}")]
pub struct InputError {
    /// From 1.
    pub line: u64,
    /// In characters, from 1.
    pub column: u64,
    expected: String,
    found: String,
}

impl InputError {
    #[cold]
    pub(super) fn new(violation: Violation, grammar: &Grammar, lexer: &Lexer) -> Self {
        let (expected, found) = describe_violation(violation, grammar, lexer.item());
        // A cube instead of a count is detected only at the end of its line.
        let is_whole_line =
            violation == Violation::IncompleteInlineCase && expected == EXPECTED_COUNT;
        let column = if is_whole_line { 1 } else { lexer.column() };
        Self { line: grammar.line_number, column, expected, found }
    }

    pub(super) fn title_with_data(line: u64, title: &Title) -> Self {
        let found = format!(
            "{}, with six or more numbers on its line",
            quote_for_message(title.text().as_bytes())
        );
        Self {
            line,
            column: title.column,
            expected: EXPECTED_COUNT.to_owned(),
            found: found + COUNT_HINT,
        }
    }

    pub(super) fn faces_out_of_order(line: u64, title: &Title) -> Self {
        let expected = "columns in the order front, back, left, right, top, bottom".to_owned();
        let found = format!(
            "the header {}; reorder the columns",
            quote_for_message(title.text().as_bytes())
        );
        Self { line, column: title.column, expected, found }
    }

    pub(super) fn title_too_long(line: u64, title: &Title) -> Self {
        let expected =
            format!("{EXPECTED_COUNT}, or a title of at most {MAX_TITLE_CHARACTERS} characters");
        Self {
            line,
            column: title.column,
            expected,
            found: quote_for_message(title.text().as_bytes()),
        }
    }

    pub(super) fn too_many_titles(line: u64, title: &Title) -> Self {
        let text = quote_for_message(title.text().as_bytes());
        let found = format!("{text}; at most {MAX_TITLES} title lines are skipped");
        Self { line, column: title.column, expected: EXPECTED_COUNT.to_owned(), found }
    }
}

fn describe_violation(violation: Violation, grammar: &Grammar, item: &[u8]) -> (String, String) {
    let Grammar { problem, case, line, .. } = *grammar;
    let found = quote_for_message(item);
    let cube_count = case.size - grammar.missing_cube_count;
    let (this_case, this_cube) = match problem {
        Problem::Tower => (
            format!("case {}", case.number),
            format!("case {}, cube {}", case.number, u64::from(cube_count) + 1),
        ),
        Problem::Corner => ("the input".to_owned(), format!("cube {}", u64::from(cube_count) + 1)),
    };
    let declared_size =
        format!("line {} declares {}", case.count_line_number, format_count(case.size, "cube"));
    let expected_count = EXPECTED_COUNT.to_owned();
    let expected_color = match problem {
        Problem::Tower => format!("a color from 0 to {} for {this_cube}", u32::MAX),
        Problem::Corner => format!("a color ({}) for {this_cube}", COLOR_WORDS.join(", ")),
    };

    let may_be_title =
        line.previous_case.number == 0 && line.starts_with_count && line.item_count <= 2;

    match violation {
        Violation::InvalidItem(_) | Violation::TrailingData if item.starts_with(b"```") => {
            ("only the input".to_owned(), "a Markdown code fence; remove this line".to_owned())
        }
        Violation::InvalidItem(_) | Violation::ExtraColor | Violation::TrailingData
            if item.starts_with(b"#") =>
        {
            ("only the input".to_owned(), found + "; comments go only before the first count")
        }
        Violation::TooLong => (
            format!("an item of at most {MAX_ITEM_CHARACTERS} characters"),
            found + get_encoding_hint(item),
        ),
        Violation::InvalidItem(ItemKind::Count)
            if parse_color_word(strip_quotes(item)).is_some() =>
        {
            let hint = match problem {
                Problem::Tower => get_color_hint(problem, strip_quotes(item)),
                Problem::Corner => COUNT_HINT,
            };
            (expected_count, found + hint)
        }
        Violation::InvalidItem(kind) => {
            let (expected, hint) = match kind {
                ItemKind::Count => (expected_count, get_encoding_hint(item)),
                ItemKind::Color => (expected_color, get_color_hint(problem, strip_quotes(item))),
            };
            let has_hint = hint.contains(';');
            (expected, found + hint + if may_be_title && !has_hint { TITLE_HINT } else { "" })
        }
        Violation::ColorTooLarge => (expected_color, format!("{found}, which is too large")),
        Violation::CountTooLarge => {
            let limit = format!("a count of at most {} cubes", grammar.limit.max_cubes);
            (limit, found + grammar.limit.hint)
        }
        Violation::EmptyCell => {
            ("an item in each cell".to_owned(), format!("an empty cell before {found}"))
        }
        Violation::MixedSeparators => (
            format!(
                "{} before {found}, as earlier on this line",
                get_separator_name(line.separator)
            ),
            get_separator_name(line.delimiter.unwrap_or(WHITE_SPACE)).to_owned(),
        ),
        Violation::ExtraColor => (
            format!("6 colors for {this_cube}"),
            format!("a seventh, {found}; each cube needs its own line"),
        ),
        Violation::MissingColors if grammar.color_count == 1 && problem == Problem::Tower => {
            (format!("6 colors for {this_cube}"), format!("only one number; {declared_size}"))
        }
        Violation::MissingColors => {
            (format!("6 colors for {this_cube}"), grammar.color_count.to_string())
        }
        Violation::IncompleteInlineCase if line.item_count == 6 && problem == Problem::Tower => {
            let found = match line.previous_case {
                before if before.number == 0 => format!("a cube{COUNT_HINT}"),
                before => format!(
                    "a cube; case {} declares {}",
                    before.number,
                    format_count(before.size, "cube")
                ),
            };
            (expected_count, found)
        }
        Violation::IncompleteInlineCase => (
            "a count alone on its line, or followed there by all its cubes".to_owned(),
            format!(
                "{} of the {} colors of {this_case}",
                6 * u64::from(cube_count) + grammar.color_count as u64,
                6 * u64::from(case.size)
            ),
        ),
        Violation::TrailingData if case.number == 1 && case.size == 0 && line.item_count == 2 => {
            ("nothing after a count of 0".to_owned(), found + COUNT_HINT)
        }
        Violation::TrailingData if problem == Problem::Tower => {
            (format!("nothing after the closing 0 on line {}", case.count_line_number), found)
        }
        Violation::TrailingData => (format!("nothing more, since {declared_size}"), found),
        Violation::EmptyInput => (expected_count, "the end of the input".to_owned()),
        Violation::EndsInsideCase => (
            format!("{} in {this_case}", format_count(case.size, "cube")),
            format!("the end of the input after {cube_count}"),
        ),
        Violation::AmbiguousTerminator => (
            format!("the closing 0 after {this_case}"),
            "the end of the input; the last 0 was read as a color, so a color may be missing"
                .to_owned(),
        ),
        Violation::MayBeTruncated => (
            format!("a newline or the closing 0 after {this_case}"),
            "the end of the input, so its last number may be truncated".to_owned(),
        ),
    }
}

fn get_color_hint(problem: Problem, item: &[u8]) -> &'static str {
    match (problem, get_encoding_hint(item)) {
        (Problem::Tower, _) if parse_color_word(item).is_some() => {
            ", which is not a number; this looks like input for `corner`"
        }
        (Problem::Tower, "") if item.iter().any(u8::is_ascii_alphabetic) => {
            ", which is not a number"
        }
        (Problem::Corner, _) if parse_number(item).is_some() => {
            "; this looks like input for `tower`"
        }
        (_, hint) => hint,
    }
}

fn get_encoding_hint(item: &[u8]) -> &'static str {
    let is_text = !item.contains(&0) && str::from_utf8(item).is_ok();
    if is_text { "" } else { "; save the file as UTF-8 text, or as UTF-16 with a byte-order mark" }
}

fn get_separator_name(separator: u8) -> &'static str {
    match separator {
        b',' => "a comma",
        b';' => "a semicolon",
        _ => "white space",
    }
}
