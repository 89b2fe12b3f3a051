//! Reads a judge's input.
//!
//! A [`Source`] is read in [`Chunk`]s. The [`Scanner`] turns the plain middle of a chunk into
//! numbers with SIMD code, on any thread. Quotes and Unicode spaces are normalized first. The
//! [`Parser`] then applies the grammar to the chunks in order. Whatever the scanner or the grammar
//! rejects is read again by the lexer, which handles every input and knows each error's position.

mod chunk;
mod error;
mod grammar;
mod input;
pub mod lexer;
mod normalize;
mod parser;
mod scanner;
mod source;
mod title;

pub use chunk::{CHUNK_BYTES, Chunk};
pub use error::InputError;
pub use grammar::{SizeLimit, Terminator};
pub use input::{Input, NoteCallback};
pub use parser::Parser;
pub use scanner::{Scanner, VectorWidth};
pub use source::{BoxedReader, Source};
