//! Formats the answers to a batch, into memory or piece by piece to a writer.

use std::io::Write;

use anyhow::Result;
use cubes_solver::{Batch, Corner, Towers, with_cubes};

use super::text_buffer::TextBuffer;
use super::{corner, drawing, json_lines, steps, tower};
use crate::answers::Answers;

/// The number of layers or corners that are formatted between two checks of the buffer's size.
const ITEMS_PER_CHUNK: usize = 1 << 10;

/// [`SolvedBatch::write_to`] writes whenever it has buffered this much.
const FLUSH_BYTES: usize = 128 << 10;

/// How answers are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// As the problem's statement specifies.
    Judge,
    /// One JSON object for each case, on its own line.
    JsonLines,
    /// A picture of each answer.
    Drawing {
        /// Whether it has ANSI colors.
        is_colored: bool,
        /// Whether a table of the solver's steps precedes each tower.
        has_steps: bool,
    },
}

impl Format {
    /// Whether it reads [`SolvedBatch::input`].
    pub fn needs_input(self) -> bool {
        matches!(self, Self::Drawing { .. })
    }
}

/// Consecutive cases with their answers.
pub struct SolvedBatch {
    /// The number of the first case, from 1.
    pub first_case_number: u64,
    /// The cases. It may be empty unless the format [needs it](Format::needs_input).
    pub input: Batch,
    /// The answers to all the cases, or to the first ones.
    pub answers: Answers,
}

impl SolvedBatch {
    /// Returns roughly the size of the text.
    pub fn estimate_text_bytes(&self, format: Format) -> usize {
        let (bytes_per_tower, bytes_per_layer, bytes_per_corner) = match format {
            Format::Judge => (16, 12, 4),
            Format::JsonLines => (40, 40, 50),
            Format::Drawing { .. } => (120, 100, 600),
        };
        match &self.answers {
            Answers::Towers(Towers { heights, placements }) => {
                bytes_per_tower * heights.len() + bytes_per_layer * placements.len()
            }
            Answers::Corners(corners) => bytes_per_corner * corners.len(),
        }
    }

    /// Appends the whole text to `text`.
    pub fn append_to(&self, format: Format, text: &mut TextBuffer) -> Result<()> {
        self.format_answers(format, &mut Sink { text, output: None })
    }

    /// Writes the text to `output` in bounded memory. `buffer` must be empty, and is left empty.
    pub fn write_to(
        &self,
        format: Format,
        buffer: &mut TextBuffer,
        output: &mut dyn Write,
    ) -> Result<()> {
        let mut sink = Sink { text: buffer, output: Some(output) };
        self.format_answers(format, &mut sink)?;
        sink.flush()
    }

    fn format_answers(&self, format: Format, sink: &mut Sink<'_>) -> Result<()> {
        match (&self.answers, format) {
            (Answers::Corners(corners), _) => self.format_corners(corners, format, sink),
            (Answers::Towers(towers), Format::Judge) => self.format_judge_towers(towers, sink),
            (Answers::Towers(towers), Format::JsonLines) => self.format_json_towers(towers, sink),
            (Answers::Towers(towers), Format::Drawing { is_colored, has_steps }) => {
                self.draw_towers(towers, is_colored, has_steps, sink)
            }
        }
    }

    fn format_judge_towers(&self, towers: &Towers, sink: &mut Sink<'_>) -> Result<()> {
        for (case_number, placements) in (self.first_case_number..).zip(towers.iter()) {
            let (first_chunk, rest) = placements.split_at(placements.len().min(ITEMS_PER_CHUNK));
            tower::write_case(case_number, placements.len(), first_chunk, sink.text);
            for chunk in rest.chunks(ITEMS_PER_CHUNK) {
                sink.flush_if_full()?;
                tower::write_layers(chunk, sink.text);
            }
            sink.flush_if_full()?;
        }
        Ok(())
    }

    fn format_json_towers(&self, towers: &Towers, sink: &mut Sink<'_>) -> Result<()> {
        for (case_number, placements) in (self.first_case_number..).zip(towers.iter()) {
            json_lines::write_tower_start(case_number, placements.len(), sink.text);
            for (index, chunk) in placements.chunks(ITEMS_PER_CHUNK).enumerate() {
                json_lines::write_layers(chunk, index == 0, sink.text);
                sink.flush_if_full()?;
            }
            json_lines::write_tower_end(sink.text);
        }
        Ok(())
    }

    fn draw_towers(
        &self,
        towers: &Towers,
        is_colored: bool,
        has_steps: bool,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let cases = (self.first_case_number..).zip(self.input.case_ranges());
        for ((case_number, range), placements) in cases.zip(towers.iter()) {
            drawing::write_tower_heading(case_number, range.len(), placements.len(), sink.text);
            if has_steps {
                let cubes = self.input.cubes.to_vec(range.clone());
                steps::write_table(case_number == 1, &cubes, sink.text)?;
            }
            for start in (0..placements.len()).step_by(ITEMS_PER_CHUNK) {
                let layers = start..placements.len().min(start + ITEMS_PER_CHUNK);
                with_cubes!(&self.input.cubes, cubes => {
                    let cubes = &cubes[range.clone()];
                    drawing::draw_layers(cubes, placements, layers, is_colored, sink.text)?;
                });
                sink.flush_if_full()?;
            }
        }
        Ok(())
    }

    fn format_corners(
        &self,
        corners: &[Option<Corner>],
        format: Format,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        for (start, chunk) in (0..).step_by(ITEMS_PER_CHUNK).zip(corners.chunks(ITEMS_PER_CHUNK)) {
            let cases = (self.first_case_number + start as u64..).zip(chunk);
            match format {
                Format::Judge => corner::write_corners(chunk, sink.text),
                Format::JsonLines => {
                    for (case_number, &corner) in cases {
                        json_lines::write_corner(case_number, corner, sink.text);
                    }
                }
                Format::Drawing { is_colored, .. } => {
                    let cubes = self.input.cubes.to_vec(start..start + chunk.len());
                    for ((case_number, &corner), cube) in cases.zip(&cubes) {
                        drawing::draw_corner(case_number, cube, corner, is_colored, sink.text);
                    }
                }
            }
            sink.flush_if_full()?;
        }
        Ok(())
    }
}

/// A buffer, which is drained into `output` if there is one.
struct Sink<'a> {
    text: &'a mut TextBuffer,
    output: Option<&'a mut dyn Write>,
}

impl Sink<'_> {
    #[inline]
    fn flush_if_full(&mut self) -> Result<()> {
        if self.output.is_some() && self.text.as_bytes().len() >= FLUSH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if let Some(output) = &mut self.output {
            output.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }
}
