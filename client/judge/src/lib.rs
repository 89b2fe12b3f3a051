//! The judging tools. [`generate`] makes tests, [`verify`] checks outputs and validates test files,
//! and [`run`] builds and runs submissions.

pub mod answer;
pub mod generate;
pub mod run;
pub mod verify;
