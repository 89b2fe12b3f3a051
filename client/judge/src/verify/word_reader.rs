//! Reads a text word by word in constant memory, and checks its layout if asked.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader};

use anyhow::Context;
use cubes_text::display::quote_for_message;
use cubes_text::read::lexer::{self, Lexeme, Lexer};
use cubes_text::read::{BoxedReader, Source};

/// How closely a text must follow the problem's statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Letter case must match.
    pub exact_case: bool,
    /// White space must match, and leading zeros and a byte-order mark are errors.
    pub exact_spacing: bool,
}

impl Layout {
    /// Byte for byte.
    pub const EXACT: Self = Self { exact_case: true, exact_spacing: true };
    /// Only the words matter.
    pub const LENIENT: Self = Self { exact_case: false, exact_spacing: false };

    /// [`EXACT`](Self::EXACT) or [`LENIENT`](Self::LENIENT).
    pub fn exact_if(is_strict: bool) -> Self {
        if is_strict { Self::EXACT } else { Self::LENIENT }
    }

    #[inline]
    pub(super) fn matches(self, word: &[u8], expected: &str) -> bool {
        if self.exact_case {
            word == expected.as_bytes()
        } else {
            word.eq_ignore_ascii_case(expected.as_bytes())
        }
    }

    pub(super) fn parse_number(self, word: &[u8]) -> Option<u32> {
        let is_padded = matches!(word, [b'0', _, ..]);
        lexer::parse_number(word).filter(|_| !(self.exact_spacing && is_padded))?.try_into().ok()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected {expected}, found {found}")]
pub(super) struct ParseError {
    expected: String,
    found: String,
    pub(super) is_missing_or_extra: bool,
}

/// A text to judge.
pub struct WordReader {
    text: BufReader<BoxedReader>,
    layout: Layout,
    lexer: Lexer,
    line_number: u64,
    after_line_end: bool,
    name: String,
    read_error: Option<io::Error>,
}

impl WordReader {
    /// Reads `source`, which must follow `layout`.
    pub fn new(source: Source, layout: Layout) -> Self {
        let name = source.name.clone();
        let bytes = if layout.exact_spacing { source.bytes } else { source.into_utf8_reader() };
        let text = BufReader::with_capacity(64 << 10, bytes);
        Self {
            text,
            layout,
            lexer: Lexer::default(),
            line_number: 1,
            after_line_end: false,
            name,
            read_error: None,
        }
    }

    /// Fails if a read has failed. That looks like the end of the text, but must not get a verdict.
    pub(super) fn check_read_error(self) -> anyhow::Result<()> {
        self.read_error.map_or(Ok(()), Err).with_context(|| format!("cannot read {}", self.name))
    }

    /// The line of what was read last, from 1.
    pub(super) fn line(&self) -> u64 {
        self.line_number
    }

    pub(super) fn column(&self) -> u64 {
        self.lexer.column()
    }

    /// Parses the next word. With exact spacing, exactly `separator` must come before it.
    pub(super) fn read<T>(
        &mut self,
        separator: &str,
        expected: impl Display,
        parse: impl Fn(&[u8], Layout) -> Option<T>,
    ) -> Result<T, ParseError> {
        if let Some(value) = self.read_ascii_word(separator, &parse) {
            return Ok(value);
        }
        let (lexeme, missing_separator) = self.skip_separator(separator);
        match lexeme {
            Some(Lexeme::Item) if missing_separator.is_empty() => {
                parse(self.lexer.item(), self.layout)
                    .ok_or_else(|| self.describe_mismatch(expected, lexeme, false))
            }
            Some(_) if !missing_separator.is_empty() => Err(self.describe_mismatch(
                self.describe_separator(missing_separator),
                lexeme,
                false,
            )),
            _ => Err(self.describe_mismatch(expected, lexeme, lexeme.is_none())),
        }
    }

    /// A fast path for a valid ASCII word between plain separators. For anything
    /// else it takes nothing, and the lexer reads the same bytes.
    #[inline(always)]
    fn read_ascii_word<T>(
        &mut self,
        separator: &str,
        parse: impl Fn(&[u8], Layout) -> Option<T>,
    ) -> Option<T> {
        let text = self.text.buffer();
        let (mut rest, mut newline_count, mut last_line_start) = (text, 0, None);
        loop {
            rest = match rest {
                [b' ', rest @ ..] => rest,
                [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => {
                    (newline_count, last_line_start) =
                        (newline_count + 1, Some(text.len() - rest.len()));
                    rest
                }
                _ => break,
            };
        }
        let start = text.len() - rest.len();
        let len = rest.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'#')?;
        let is_plain = (1..=lexer::MAX_ITEM_CHARACTERS).contains(&len)
            && matches!(rest[len], b' ' | b'\n' | b'\r')
            && (!self.layout.exact_spacing || text[..start].iter().eq(separator.as_bytes()))
            && !self.lexer.has_pending_lexeme();
        let value = is_plain.then(|| parse(&rest[..len], self.layout))??;
        self.lexer.skip_ascii(start + len, last_line_start);
        self.text.consume(start + len);
        self.line_number += newline_count;
        Some(value)
    }

    /// Skips up to `max` lines from the buffer, and returns how many. It is a faster way to read
    /// valid lines. `match_line` is given the text after a newline, and returns the length of
    /// the line that it starts, if that line is valid.
    pub(super) fn skip_valid_lines(
        &mut self,
        max: u32,
        mut match_line: impl FnMut(&[u8]) -> Option<usize>,
    ) -> u32 {
        let (text, mut len, mut count) = (self.text.buffer(), 0, 0);
        while count < max
            && !self.lexer.has_pending_lexeme()
            && let [b'\n', line @ ..] = &text[len..]
            && let Some(match_line) = match_line(line).filter(|&len| line.get(len) == Some(&b'\n'))
        {
            (len, count) = (len + 1 + match_line, count + 1);
        }
        self.lexer.skip(&text[..len]);
        self.text.consume(len);
        self.line_number += u64::from(count);
        count
    }

    /// Requires the end of the text. With exact spacing, exactly `separator` must come before it.
    pub(super) fn expect_end(&mut self, separator: &str) -> Result<(), ParseError> {
        match self.skip_separator(separator) {
            (None, "") => Ok(()),
            (lexeme, "") => {
                let is_extra = matches!(lexeme, Some(Lexeme::Item));
                Err(self.describe_mismatch("nothing more", lexeme, is_extra))
            }
            (lexeme, missing_separator) => Err(self.describe_mismatch(
                self.describe_separator(missing_separator),
                lexeme,
                false,
            )),
        }
    }

    /// The first lexeme that is not part of `separator`, and the part that was missing.
    fn skip_separator<'a>(&mut self, mut separator: &'a str) -> (Option<Lexeme>, &'a str) {
        loop {
            let lexeme = self.next_lexeme();
            let blank = match lexeme {
                Some(Lexeme::Space(space)) => Some(space),
                Some(Lexeme::LineEnd(end)) => Some(end.into()),
                _ => None,
            };
            match (self.layout.exact_spacing, blank) {
                (false, Some(_)) => {}
                (false, None) => return (lexeme, ""),
                (true, _) => match blank.and_then(|blank| separator.strip_prefix(blank)) {
                    Some(rest) => separator = rest,
                    None => return (lexeme, separator),
                },
            }
        }
    }

    fn next_lexeme(&mut self) -> Option<Lexeme> {
        let lexeme = loop {
            let text = self.text.fill_buf().unwrap_or_else(|error| {
                self.read_error = Some(error);
                &[]
            });
            if text.is_empty() {
                break self.lexer.finish();
            }
            let mut rest = text;
            let lexeme = self.lexer.next(&mut rest);
            let used = text.len() - rest.len();
            self.text.consume(used);
            if lexeme.is_some() {
                break lexeme;
            }
        };
        self.line_number += u64::from(self.after_line_end);
        self.after_line_end = matches!(lexeme, Some(Lexeme::LineEnd(_)));
        lexeme
    }

    #[cold]
    fn describe_mismatch(
        &self,
        expected: impl Display,
        lexeme: Option<Lexeme>,
        is_missing_or_extra: bool,
    ) -> ParseError {
        let found = match lexeme {
            None => "the end of the file".to_owned(),
            Some(Lexeme::Item | Lexeme::TooLong) => quote_for_message(self.lexer.item()),
            Some(Lexeme::Delimiter(delimiter)) => quote_for_message(&[delimiter]),
            Some(Lexeme::Space(' ')) => "a space".to_owned(),
            Some(Lexeme::Space(other)) => quote_for_message(other.to_string().as_bytes()),
            Some(Lexeme::LineEnd(b'\r')) => "a carriage return".to_owned(),
            Some(Lexeme::LineEnd(_)) if self.column() == 1 => "a blank line".to_owned(),
            Some(Lexeme::LineEnd(_)) => "the end of the line".to_owned(),
        };
        ParseError { expected: expected.to_string(), found, is_missing_or_extra }
    }

    fn describe_separator(&self, missing_separator: &str) -> &'static str {
        match (missing_separator, self.column()) {
            (" ", _) => "a space",
            (_, 1) => "a blank line",
            _ => "a newline",
        }
    }
}
