//! The options that `stress` and `grade` share.

use std::time::Duration;

use anyhow::Result;
use cubes_judge::run::runner::Runner;
use cubes_judge::run::{Limits, Sandbox};
use cubes_judge::verify::Layout;
use cubes_settings::cli::{parse_duration, parse_memory};
use cubes_text::problem::Problem;

use crate::console::print_stderr;

#[derive(clap::Args)]
pub(super) struct RunOptions {
    /// CPU time that a program may use on one input, such as 2 or 500ms; it may sleep for twice as long
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse_duration_or_seconds)]
    time_limit: Duration,

    /// Resident memory that a program and its descendants may use together (Linux only)
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_memory)]
    memory_limit: usize,

    /// Require the judge's exact layout
    #[arg(long)]
    strict: bool,

    /// Give programs and compilers access to your files, the network and your environment variables
    #[arg(long)]
    no_sandbox: bool,
}

impl RunOptions {
    /// Also prints a note if this platform cannot enforce the limits.
    pub(super) fn create_runner(&self, problem: Problem) -> Runner {
        if !cfg!(target_os = "linux") {
            print_stderr(format_args!(
                "note: on this platform, --time-limit is wall-clock time, and --memory-limit is not enforced"
            ));
        }
        let sandbox = if self.no_sandbox { Sandbox::Disabled } else { Sandbox::Enabled };
        let limits = Limits::new(self.time_limit, self.memory_limit as u64);
        Runner { problem, layout: Layout::exact_if(self.strict), limits, sandbox }
    }
}

/// Prints a note if this system cannot enforce `sandbox`.
pub(super) fn warn_if_sandbox_incomplete(sandbox: Sandbox) -> Result<()> {
    if let Some(missing_support) = sandbox.describe_missing_support()? {
        print_stderr(format_args!("note: the sandbox is incomplete: {missing_support}"));
    }
    Ok(())
}

/// Parses a duration, in which a number without a unit is in seconds.
pub(super) fn parse_duration_or_seconds(text: &str) -> Result<Duration, String> {
    let has_no_unit = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    parse_duration(&format!("{text}{}", if has_no_unit { "s" } else { "" }))
}
