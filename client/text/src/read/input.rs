//! One named input, with its notes and errors as the user sees them.

use anyhow::{Context, Result};
use cubes_solver::Batch;

use super::chunk::{CHUNK_BYTES, Chunk};
use super::grammar::{SizeLimit, Terminator};
use super::parser::Parser;
use super::scanner::Scanner;
use super::source::Source;
use crate::problem::Problem;

/// Shows a note about the input to the user.
pub type NoteCallback = fn(std::fmt::Arguments<'_>);

/// A [`Parser`] for one source. It puts the source's name in messages, and lets a person who is
/// typing correct a line.
pub struct Input {
    name: String,
    is_interactive: bool,
    on_note: NoteCallback,
    /// It holds the cases that were read.
    pub parser: Parser,
}

impl Input {
    /// Starts on the input in `source`.
    pub fn new(source: &Source, problem: Problem, limit: SizeLimit, on_note: NoteCallback) -> Self {
        let parser = Parser::new(problem, limit);
        Self { name: source.name.clone(), is_interactive: source.is_interactive, on_note, parser }
    }

    /// Parses a chunk, or the end of the input if it is empty. Returns whether the input has ended.
    pub fn feed(&mut self, chunk: std::io::Result<&Chunk>) -> Result<bool> {
        let chunk = chunk.with_context(|| format!("cannot read {}", self.name))?;
        let is_end = chunk.text().is_empty();
        let outcome = match (is_end, self.is_interactive) {
            (true, _) => self.parser.finish().map(Some),
            (false, true) => self.parser.feed_or_undo(chunk).map(|()| None),
            (false, false) => self.parser.feed(chunk).map(|()| None),
        };
        let Self { name, on_note, .. } = self;
        for (line, text) in self.parser.take_skipped_titles() {
            on_note(format_args!("{name}:{line}: note: skipped the title or header {text}"));
        }
        match outcome {
            Ok(Some(Terminator::Missing)) => {
                on_note(format_args!(
                    "{name}: note: the input ends without its closing 0; all its cases were read"
                ));
            }
            Ok(_) => {}
            Err(error) if self.is_interactive && !is_end => {
                on_note(format_args!("{name}:{error}\nThat line was ignored. Type it again."));
            }
            Err(error) => anyhow::bail!("{name}:{error}"),
        }
        // Interactive input ends with its last line, without an end-of-file.
        Ok(is_end || (self.is_interactive && self.parser.is_complete()))
    }

    /// Reads all of `source` on this thread, and gives its cases to `consume` a batch at a time.
    pub fn for_each_batch(
        mut self,
        source: Source,
        mut consume: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let mut chunk = Chunk::new(source.select_chunk_bytes(CHUNK_BYTES));
        let mut scanner = Scanner::new(self.parser.problem());
        let mut text = source.into_utf8_reader();
        loop {
            let read = chunk.read(&mut text);
            chunk.scan(&mut scanner);
            let has_ended = self.feed(read.map(|()| &chunk))?;
            if let Some(batch) = self.parser.take_whole_cases() {
                consume(batch)?;
            }
            if has_ended {
                return Ok(());
            }
        }
    }
}
