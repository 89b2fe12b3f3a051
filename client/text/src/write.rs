//! Writes answers: in the judge's format, as JSON Lines, or as drawings.

pub mod corner;
mod drawing;
mod json_lines;
mod solved_batch;
pub mod steps;
mod text_buffer;
mod tower;

pub use solved_batch::{Format, SolvedBatch};
pub use text_buffer::TextBuffer;
