//! Feeds chunks to the grammar: in bulk where they were scanned, and otherwise lexeme by lexeme.

mod scanned;

use std::mem;
use std::ops::Range;

use cubes_solver::Batch;

use super::chunk::{Chunk, ScannedText};
use super::error::InputError;
use super::grammar::{Grammar, ItemKind, SizeLimit, Terminator, Violation};
use super::lexer::{self, Lexeme, Lexer};
use super::title::{MAX_TITLE_CHARACTERS, MAX_TITLES, Title, TitleKind};
use crate::display::quote_for_message;
use crate::problem::{Problem, parse_color_word};

/// Parses an input that arrives in chunks of any size.
pub struct Parser {
    state: State,
    /// The cases that are not yet taken. Only the last can lack cubes. Corner input has no sizes.
    pub batch: Batch,
    /// How many bytes were parsed from scans, and so not by the lexer.
    pub scanned_bytes: u64,
    skipped_titles: Vec<(u64, String)>,
}

#[derive(Clone)]
struct State {
    grammar: Grammar,
    lexer: Lexer,
    title: Option<Title>,
    title_count: usize,
}

/// A point that the parser can go back to.
struct Checkpoint {
    state: State,
    case_count: usize,
    cube_count: usize,
}

impl Parser {
    /// Starts on an input for `problem`.
    pub fn new(problem: Problem, limit: SizeLimit) -> Self {
        let grammar = Grammar::new(problem, limit);
        let state = State { grammar, lexer: Lexer::default(), title: None, title_count: 0 };
        Self { state, batch: Batch::default(), scanned_bytes: 0, skipped_titles: Vec::new() }
    }

    /// Parses the next chunk. After an error, the batch has everything that came before it.
    pub fn feed(&mut self, chunk: &Chunk) -> Result<(), InputError> {
        let text = chunk.text();
        let Some(scanned) = chunk.scanned_text() else { return self.feed_text(text) };
        let Range { start, end } = scanned.range;
        self.feed_text(&text[..start])?;
        let rest_start = if self.try_feed_scan(&scanned, &text[start..end]) { end } else { start };
        self.feed_text(&text[rest_start..])
    }

    /// Parses a typed line. After an error, the line counts as blank.
    pub(super) fn feed_or_undo(&mut self, line: &Chunk) -> Result<(), InputError> {
        let checkpoint = self.save_checkpoint();
        self.feed(line).inspect_err(|_| {
            self.restore_checkpoint(checkpoint);
            self.state.grammar.line_number += 1;
        })
    }

    /// Ends the input.
    pub fn finish(&mut self) -> Result<Terminator, InputError> {
        while let Some(lexeme) = self.state.lexer.finish() {
            self.feed_lexeme(lexeme)?;
        }
        self.end_title()?;
        self.state.grammar.finish(&mut self.batch).map_err(|violation| self.create_error(violation))
    }

    /// Removes the cases that have all their cubes, if there are any.
    pub fn take_whole_cases(&mut self) -> Option<Batch> {
        let Grammar { problem, case, missing_cube_count, .. } = self.state.grammar;
        let mut open = Batch::default();
        if problem == Problem::Tower && missing_cube_count > 0 {
            if self.batch.case_sizes.len() <= 1 {
                return None;
            }
            let start = self.batch.cubes.len() - (case.size - missing_cube_count) as usize;
            open.case_sizes.extend(self.batch.case_sizes.pop());
            open.cubes = self.batch.cubes.split_off(start);
        }
        Some(mem::replace(&mut self.batch, open)).filter(|whole| !whole.cubes.is_empty())
    }

    /// The line number and the quoted text of each title that was skipped since the last call.
    pub fn take_skipped_titles(&mut self) -> Vec<(u64, String)> {
        mem::take(&mut self.skipped_titles)
    }

    /// The problem that the input is for.
    pub fn problem(&self) -> Problem {
        self.state.grammar.problem
    }

    /// Whether only blank lines may follow.
    pub(super) fn is_complete(&self) -> bool {
        self.state.grammar.is_complete()
    }

    /// Consumes all of `scanned`, which stands for `text`, if it follows the grammar. Otherwise it
    /// changes nothing.
    fn try_feed_scan(&mut self, scanned: &ScannedText<'_>, text: &[u8]) -> bool {
        // Before the first count, a line may be a title.
        if self.state.grammar.case.number == 0 {
            return false;
        }
        let checkpoint = self.save_checkpoint();
        let ScannedText { scan, plain_text, .. } = scanned;
        if scanned::feed(&mut self.state.grammar, scan, plain_text, &mut self.batch).is_none() {
            self.restore_checkpoint(checkpoint);
            return false;
        }
        self.state.lexer.skip(text);
        self.scanned_bytes += text.len() as u64;
        true
    }

    fn save_checkpoint(&self) -> Checkpoint {
        let case_count = self.batch.case_sizes.len();
        let cube_count = self.batch.cubes.len();
        Checkpoint { state: self.state.clone(), case_count, cube_count }
    }

    fn restore_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.state = checkpoint.state;
        self.batch.case_sizes.truncate(checkpoint.case_count);
        self.batch.cubes.truncate(checkpoint.cube_count);
    }

    fn feed_text(&mut self, mut text: &[u8]) -> Result<(), InputError> {
        while let Some(lexeme) = self.state.lexer.next(&mut text) {
            self.feed_lexeme(lexeme)?;
        }
        Ok(())
    }

    #[inline]
    fn feed_lexeme(&mut self, lexeme: Lexeme) -> Result<(), InputError> {
        if self.state.grammar.case.number == 0 && self.feed_title(lexeme)? {
            return Ok(());
        }
        self.feed_data(lexeme).map_err(|violation| self.create_error(violation))
    }

    #[inline]
    fn feed_data(&mut self, lexeme: Lexeme) -> Result<(), Violation> {
        let State { grammar, lexer, .. } = &mut self.state;
        let batch = &mut self.batch;
        match lexeme {
            Lexeme::Space(_) => {}
            Lexeme::Delimiter(delimiter) => grammar.push_delimiter(delimiter),
            Lexeme::LineEnd(_) => grammar.end_line(batch)?,
            Lexeme::TooLong => return Err(Violation::TooLong),
            Lexeme::Item => {
                let item = lexer::strip_quotes(lexer.item());
                // `""` is an empty cell.
                if item.is_empty() {
                    return Ok(());
                }
                let kind = grammar.start_item(batch)?;
                let value = match (grammar.problem, kind) {
                    (Problem::Corner, ItemKind::Color) => parse_color_word(item).map(u64::from),
                    _ => lexer::parse_number(item),
                };
                grammar.push_value(kind, value.ok_or(Violation::InvalidItem(kind))?, batch)?;
            }
        }
        Ok(())
    }

    /// Returns whether `lexeme` is part of a title.
    #[cold]
    fn feed_title(&mut self, lexeme: Lexeme) -> Result<bool, InputError> {
        let State { grammar, lexer, title, .. } = &mut self.state;
        let is_item = matches!(lexeme, Lexeme::Item | Lexeme::TooLong);
        if title.is_none() && is_item {
            *title = Title::start(lexer.item(), lexer.column());
        }
        let Some(title) = title else { return Ok(false) };
        if is_item {
            title.push(lexer.item());
        }
        if lexer.column() > MAX_TITLE_CHARACTERS + 1 {
            return Err(InputError::title_too_long(grammar.line_number, title));
        }
        if let Lexeme::LineEnd(_) = lexeme {
            self.end_title()?;
            self.state.grammar.skip_line();
        }
        Ok(true)
    }

    fn end_title(&mut self) -> Result<(), InputError> {
        let Some(title) = self.state.title.take() else { return Ok(()) };
        let line = self.state.grammar.line_number;
        self.state.title_count += 1;
        match title.classify() {
            TitleKind::Data => Err(InputError::title_with_data(line, &title)),
            TitleKind::FacesOutOfOrder => Err(InputError::faces_out_of_order(line, &title)),
            _ if self.state.title_count > MAX_TITLES => {
                Err(InputError::too_many_titles(line, &title))
            }
            TitleKind::Title => {
                self.skipped_titles.push((line, quote_for_message(title.text().as_bytes())));
                Ok(())
            }
        }
    }

    fn create_error(&self, violation: Violation) -> InputError {
        InputError::new(violation, &self.state.grammar, &self.state.lexer)
    }
}
