//! `cubes stress`

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use cubes_judge::generate::DEFAULT_SEED;
use cubes_judge::run::runner::Runner;
use cubes_judge::run::stress::{Outcome, PassSummary, StressTest};
use cubes_judge::run::stress_report::save_and_report;
use cubes_judge::run::submission::Submission;
use cubes_text::display::format_count;
use cubes_text::problem::Problem;
use indicatif::ProgressBar;

use super::exit_code::FAILURE_FOUND;
use super::interruption::run_until_interrupted;
use super::run_options::{RunOptions, parse_duration_or_seconds, warn_if_sandbox_incomplete};
use crate::console::{print_result, print_stderr};
use crate::progress::create_progress_bar;

const SPINNER_TICK: Duration = Duration::from_millis(100);

const EXAMPLES: &str = "\
Exit code: 0 if the program passed every input, 1 if it failed, 2 for an error such as a missing compiler.

Examples:
  cubes stress tower solution.cpp
  cubes stress corner --duration 1m -- node solution.js";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Stress {
    /// The problem that the program solves
    problem: Problem,

    /// The same seed gives the same inputs in the same order
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SEED)]
    seed: u64,

    /// Time to search; shrinking gets the same time again
    #[arg(long, default_value = "10s", value_parser = parse_duration_or_seconds)]
    duration: Duration,

    #[command(flatten)]
    options: RunOptions,

    /// A C, C++, Java or Python source, or a directory of them; or a command, which runs with no shell
    /// and no sandbox (put -- first if an argument starts with -)
    #[arg(required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Stress {
    pub(super) fn run(self) -> Result<u8> {
        let runner = self.options.create_runner(self.problem);
        if !Submission::is_user_command(&self.command) {
            warn_if_sandbox_incomplete(runner.sandbox)?;
        }
        let progress = create_progress_bar("{spinner} {msg}", None)?;
        progress.enable_steady_tick(SPINNER_TICK);
        let exit_code = run_until_interrupted(self.search(runner, &progress));
        progress.finish_and_clear();
        exit_code
    }

    async fn search(&self, runner: Runner, progress: &ProgressBar) -> Result<u8> {
        progress.set_message("compiling");
        let stress = StressTest {
            runner,
            submission: &Submission::from_command(&self.command, runner.sandbox, runner.limits)
                .await?,
            seed: self.seed,
            duration: self.duration,
            on_progress: &|step| progress.set_message(step),
        };
        let outcome = stress.search().await?;
        progress.finish_and_clear();
        match outcome {
            Outcome::Failed(failure) => {
                print_result(save_and_report(&stress, &failure)?);
                Ok(FAILURE_FOUND)
            }
            Outcome::Passed(PassSummary { input_count, max_cpu_time, layout_error }) => {
                print_result(format_args!(
                    "no failure found in {}; the slowest run took {:.3}s of the {}s allowed",
                    format_count(input_count, "input"),
                    max_cpu_time.as_secs_f64(),
                    runner.limits.cpu_time().as_secs_f64(),
                ));
                if let Some(error) = layout_error {
                    print_stderr(format_args!(
                        "note: a judge may reject the layout ({error}); see --strict"
                    ));
                }
                Ok(0)
            }
        }
    }
}
