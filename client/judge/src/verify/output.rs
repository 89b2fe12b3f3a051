//! An output that is being checked, and the first error in it.

use std::fmt::Display;

use super::word_reader::{Layout, ParseError, WordReader};

/// The first error in an output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    /// If not, the output is not in the answer's format.
    pub is_wrong_answer: bool,
    message: String,
}

impl Rejection {
    /// What testlib calls this kind of error.
    pub fn heading(&self) -> &'static str {
        if self.is_wrong_answer { "wrong answer" } else { "wrong output format" }
    }
}

/// An output being read, case by case.
pub(super) struct Output {
    pub(super) words: WordReader,
    /// The case being read, from 1.
    pub(super) case_number: u64,
}

impl Output {
    /// Starts the next case, and returns `separator` unless that is the first.
    pub(super) fn start_next_case(&mut self, separator: &'static str) -> &'static str {
        self.case_number += 1;
        if self.case_number == 1 { "" } else { separator }
    }

    /// The next word, as [`WordReader::read`] finds it.
    pub(super) fn read<T>(
        &mut self,
        separator: &str,
        expected: impl Display,
        parse: impl Fn(&[u8], Layout) -> Option<T>,
    ) -> Result<T, Rejection> {
        self.words
            .read(separator, expected, parse)
            .map_err(|unexpected| self.reject_parse_error(&unexpected))
    }

    pub(super) fn check_end(&mut self) -> Result<(), Rejection> {
        let separator = if self.case_number == 0 { "" } else { "\n" };
        self.words.expect_end(separator).map_err(|unexpected| self.reject_parse_error(&unexpected))
    }

    fn reject_parse_error(&self, unexpected: &ParseError) -> Rejection {
        Rejection { is_wrong_answer: unexpected.is_missing_or_extra, ..self.reject(unexpected) }
    }

    pub(super) fn reject(&self, reason: impl Display) -> Rejection {
        self.reject_at_line(self.words.line(), reason)
    }

    pub(super) fn reject_at_line(&self, line: u64, reason: impl Display) -> Rejection {
        let case = if self.case_number == 0 {
            String::new()
        } else {
            format!("case {}, ", self.case_number)
        };
        Rejection { is_wrong_answer: true, message: format!("{case}line {line}: {reason}") }
    }
}
