//! Checks a program's output, and validates a test file.

mod check;
mod corner;
mod output;
mod tower;
mod validate;
mod word_reader;

pub use check::{CheckResult, check_outputs};
pub use output::Rejection;
pub use validate::validate;
pub use word_reader::{Layout, WordReader};
