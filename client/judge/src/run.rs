//! Builds and runs submissions, and reports their results.
//!
//! [`submission`] makes a file or a directory runnable, and [`runner`] runs it on one test and
//! gives a verdict. [`grade`] repeats that for many submissions and a [`suite`], and [`stress`] for
//! generated inputs.
//!
//! The async functions need a tokio runtime with I/O. Dropping one of their futures kills the
//! processes that it started, and removes its temporary files.

mod cause;
mod command_line;
mod diagnosis;
mod escape;
mod excerpt;
mod failure;
pub mod feedback;
pub mod grade;
pub mod grade_report;
mod new_file;
mod process;
pub mod runner;
mod sandbox;
pub mod scheduler;
mod shrink;
pub mod stress;
pub mod stress_report;
pub mod submission;
pub mod suite;
mod temporary;
mod test_result;

pub use command_line::CommandLine;
pub use process::{Limits, supervisor};
pub use sandbox::Sandbox;
