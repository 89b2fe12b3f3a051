//! `cubes solve`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cubes_text::problem::Problem;
use cubes_text::read::{Input, SizeLimit, Source};
use cubes_text::write::{Format, steps};

use super::connection::ConnectionOptions;
use super::max_cubes::MaxCubes;
use crate::console::{Stdout, print_stderr, supports_color};
use crate::pipeline::{self, Remote};
use crate::progress::create_progress_bar;

const EXAMPLES: &str = "Examples:
  cubes solve tower cases.in
  echo 1 1 2 3 4 5 6 0 | cubes solve tower --explain
  cubes solve tower cases.in --format jsonl
  cubes solve corner cases.in --server 127.0.0.1:50051";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Solve {
    /// The problem that the input is for
    problem: Problem,

    /// The input, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// The output format
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["explain", "steps"])]
    format: OutputFormat,

    /// Draw each answer, instead of using the judge's format
    #[arg(long)]
    explain: bool,

    /// Show how each cube changes the best heights, then draw the tower (cases of up to 50 cubes)
    #[arg(long)]
    steps: bool,

    #[command(flatten)]
    limit: MaxCubes,

    #[command(flatten)]
    connection: ConnectionOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum OutputFormat {
    /// As the problem's statement specifies
    #[default]
    Judge,
    /// JSON Lines: one object for each case
    Jsonl,
}

impl Solve {
    pub(super) fn run(self) -> Result<u8> {
        ensure!(
            !self.steps || self.problem == Problem::Tower,
            "--steps is for tower; for corner, use --explain"
        );
        let mut limit = SizeLimit::from(self.limit);
        if self.steps && limit.max_cubes > steps::MAX_CUBES {
            limit = SizeLimit {
                max_cubes: steps::MAX_CUBES,
                hint: "; --steps is for small cases, but --explain draws any",
            };
        }
        let is_drawing = self.explain || self.steps;
        let is_colored = is_drawing && supports_color();
        let format = match self.format {
            _ if is_drawing => Format::Drawing { is_colored, has_steps: self.steps },
            OutputFormat::Judge => Format::Judge,
            OutputFormat::Jsonl => Format::JsonLines,
        };
        let stdout = if is_colored { Stdout::styled()? } else { Stdout::plain()? };
        let mut source = Source::open(&self.file)?;
        let remote = self.connect(&source)?;

        let input = Input::new(&source, self.problem, limit, print_stderr);
        if source.is_interactive {
            print_stderr(format_args!(
                "Waiting for typed input: {}",
                match self.problem {
                    Problem::Tower => "a count, then six numbers a line. 0 ends it.",
                    Problem::Corner => "a count, then six color words a line.",
                }
            ));
        }
        if source.is_interactive || source.is_short() {
            return pipeline::solve(source, input, remote.as_ref(), format, stdout).map(|()| 0);
        }

        let template = match source.size {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{spinner} {bytes} read",
        };
        let progress = create_progress_bar(template, source.size)?;
        source.bytes = Box::new(progress.wrap_read(source.bytes));
        let stdout = stdout.with_progress_bar(&progress);
        let result = pipeline::solve(source, input, remote.as_ref(), format, stdout);
        progress.finish_and_clear();
        result.map(|()| 0)
    }

    fn connect(&self, source: &Source) -> Result<Option<Remote>> {
        if self.connection.servers.is_empty() {
            if self.connection.has_credentials() {
                print_stderr(format_args!("note: solving locally, because there is no --server"));
            }
            return Ok(None);
        }
        let core_count = if source.is_short() { 1 } else { pipeline::count_cores() };
        Remote::connect(self.connection.create_builder()?, core_count).map(Some)
    }
}
