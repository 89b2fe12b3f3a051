//! `cubes grade`

use std::fs;
use std::io::{ErrorKind, Write};
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cubes_judge::run::CommandLine;
use cubes_judge::run::feedback::write_feedback;
use cubes_judge::run::grade::{GradedSubmission, Grader};
use cubes_judge::run::grade_report::Report;
use cubes_judge::run::runner::Runner;
use cubes_judge::run::scheduler::{Progress, Scheduler};
use cubes_judge::run::submission::Submission;
use cubes_judge::run::suite::{generate_suite, read_suite};
use cubes_text::display::format_count;
use cubes_text::problem::Problem;
use indicatif::ProgressBar;

use super::exit_code::FAILURE_FOUND;
use super::interruption::run_until_interrupted;
use super::run_options::{RunOptions, warn_if_sandbox_incomplete};
use crate::console::{Stdout, print_stderr};
use crate::pipeline::count_cores;
use crate::progress::create_progress_bar;

const EXAMPLES: &str = "\
Exit code: 0 if every run is accepted, 1 if not, 2 for an error such as a missing compiler.

Examples:
  cubes grade tower class/*
  cubes grade tower class/* --format gradebook --feedback feedback > grades.csv
  cubes grade corner --tests tests --with node class/*.js";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Grade {
    /// The problem that the programs solve
    problem: Problem,

    /// Use the .in files in this directory and its subdirectories, or this one file [default: the suite
    /// that `cubes generate --suite` writes]
    #[arg(long, value_name = "DIR")]
    tests: Option<PathBuf>,

    /// Run each PROGRAM as the last argument of this command, such as node or pypy3, and compile nothing
    #[arg(long, value_name = "COMMAND")]
    with: Option<String>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: Format,

    /// Write a report for each failing program into this directory; nothing is overwritten
    #[arg(long, value_name = "DIR")]
    feedback: Option<PathBuf>,

    /// Number of programs to compile or run at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,

    #[command(flatten)]
    options: RunOptions,

    /// Submissions: C, C++, Java or Python sources, directories of them, executables, or files for --with
    #[arg(required = true, value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A grid of verdicts, and each program's smallest failure
    Table,
    /// CSV with a row for each program
    Gradebook,
    /// CSV with a row for each run
    Csv,
    /// JSON with an object for each run
    Json,
}

impl Grade {
    pub(super) fn run(self) -> Result<u8> {
        let interpreter = self.with.as_deref().filter(|command| !command.trim().is_empty());
        let interpreter =
            interpreter.map(|command| CommandLine::parse("--with", command)).transpose()?;
        let suite = &match &self.tests {
            Some(path) => read_suite(self.problem, path, print_stderr)?,
            None => generate_suite(self.problem)?,
        };
        if let Some(directory) = &self.feedback {
            fs::create_dir_all(directory)
                .with_context(|| format!("cannot create --feedback {directory:?}"))?;
        }
        let runner = self.options.create_runner(self.problem);
        warn_if_sandbox_incomplete(runner.sandbox)?;
        let progress = create_progress_bar("{msg} {wide_bar} {pos} of {len}, {eta} left", Some(0))?;
        let job_count = self.jobs.map_or_else(count_cores, NonZero::get);
        let scheduler =
            Scheduler { job_count, on_progress: &|update| show_progress(&progress, update) };
        let grader = Grader { runner, suite, scheduler };

        let is_all_accepted = run_until_interrupted(self.grade(&grader, interpreter, &progress));
        progress.finish_and_clear();
        Ok(if is_all_accepted? { 0 } else { FAILURE_FOUND })
    }

    /// Prints the results and writes the feedback. Returns whether every run was accepted.
    async fn grade(
        &self,
        grader: &Grader<'_>,
        interpreter: Option<CommandLine>,
        progress: &ProgressBar,
    ) -> Result<bool> {
        let Runner { problem, sandbox, limits, .. } = grader.runner;
        let submissions = match &interpreter {
            Some(command) => {
                let paths = self.programs.iter();
                paths
                    .map(|path| Submission::with_interpreter(command, path))
                    .collect::<Result<_>>()?
            }
            None => {
                Submission::build_all(&self.programs, sandbox, limits, grader.scheduler).await?
            }
        };
        let submissions = &grader.grade(submissions).await?;
        // The results go first, so that an error in the feedback cannot lose them.
        progress
            .suspend(|| self.print_report(&Report { problem, suite: grader.suite, submissions }))?;
        if let Some(directory) = &self.feedback {
            let file_count = write_feedback(grader, submissions, directory).await?;
            progress.finish_and_clear();
            let files = format_count(file_count as u64, "file");
            print_stderr(format_args!("wrote {files} to {directory:?}"));
        }
        Ok(submissions.iter().all(GradedSubmission::is_accepted))
    }

    fn print_report(&self, report: &Report<'_>) -> Result<()> {
        let text = match self.format {
            Format::Table => report.to_table()?.into_bytes(),
            Format::Gradebook => report.to_gradebook()?,
            Format::Csv => report.to_csv()?,
            Format::Json => report.to_json()?.into_bytes(),
        };
        match Stdout::plain()?.write_all(&text) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}

fn show_progress(bar: &ProgressBar, Progress { stage, finished_count, task_count }: Progress) {
    if finished_count == 0 {
        bar.reset();
        bar.set_length(task_count as u64);
        bar.set_message(stage);
    }
    bar.set_position(finished_count as u64);
}
