//! The judges' text formats: [`read`] turns an input into cubes, and [`write`](mod@write) turns
//! [`answers`] into text.

pub mod answers;
pub mod display;
pub mod problem;
pub mod read;
pub mod write;
