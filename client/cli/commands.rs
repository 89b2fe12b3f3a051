//! The command line. Each command has a file that defines its arguments and picks its exit code.

mod check;
mod connection;
mod exit_code;
mod generate;
mod grade;
mod health;
mod interruption;
mod judge_protocol;
mod max_cubes;
mod run_options;
mod solve;
mod stress;
mod testlib_files;
mod validate;

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cubes_settings::cli::parse_arguments;
use exit_code::{ERROR, INTERRUPTED};
use interruption::Interrupted;

use crate::console::{Stdout, is_closed_stdout, print_stderr};

const EXAMPLES: &str = "Examples:
  cubes solve tower cases.in
  cubes solve corner cases.in --server 127.0.0.1:50051
  cubes check tower cases.in mine.out
  cubes stress tower solution.cpp
  cubes grade tower class/*";

/// Solves Tower of Cubes (UVa 10051) and Chef and Cube (CodeChef CHCUBE), and tests other solutions
#[derive(Parser)]
#[command(name = "cubes", version, propagate_version = true, after_help = EXAMPLES)]
// Setting up every command's options would take longer than solving a small input.
#[command(defer = true)]
enum Command {
    /// Solve an input, in this process or through servers
    Solve(solve::Solve),
    /// Check a program's output; any tallest tower is accepted
    Check(check::Check),
    /// Find a small input on which a program fails
    Stress(stress::Stress),
    /// Run submissions on a set of tests, and print their verdicts
    Grade(grade::Grade),
    /// Write test inputs; by default they are within the judge's limits
    Generate(generate::Generate),
    /// Check that a test file follows the problem's limits and layout
    Validate(validate::Validate),
    /// Send a gRPC health check to each server
    Health(health::Health),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(cubes completions bash)")]
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process was started with.
pub(crate) fn main() -> ExitCode {
    // A judge would take exit code 2 as a verdict on the contestant.
    let arguments: Vec<OsString> = env::args_os().collect();
    let is_for_judge = arguments.get(1).is_some_and(|name| name == "check" || name == "validate");
    let error_exit_code = if is_for_judge { judge_protocol::JUDGE_ERROR } else { ERROR };
    let exit_code = match Command::parse_for_kattis(&arguments).map_or_else(parse_arguments, Ok) {
        Ok(command) => command.run().unwrap_or_else(|error| {
            if is_closed_stdout(&error) {
                return 0;
            }
            match error.downcast_ref() {
                Some(error) => print_stderr(format_args!("{}", connection::format_error(error))),
                None => print_stderr(format_args!("{error:#}")),
            }
            if error.is::<Interrupted>() { INTERRUPTED } else { error_exit_code }
        }),
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { error_exit_code } else { 0 }
        }
    };
    ExitCode::from(exit_code)
}

impl Command {
    /// A Kattis judge appends the package's own arguments, which may look like our options. Ours
    /// end as soon as they make a whole command.
    fn parse_for_kattis(arguments: &[OsString]) -> Option<Self> {
        let protocol =
            arguments.iter().position(|word| word.as_encoded_bytes().ends_with(b"kattis"))?;
        (protocol + 1..=arguments.len()).find_map(|end| {
            let (own_arguments, package_arguments) = arguments.split_at(end);
            let is_complete = match Self::try_parse_from(own_arguments).ok()? {
                Self::Check(check) => check.is_for_kattis(),
                Self::Validate(validate) => validate.is_for_kattis(),
                _ => false,
            };
            is_complete.then(|| {
                Self::try_parse_from([own_arguments, &["--".into()], package_arguments].concat())
                    .ok()
            })?
        })
    }

    fn run(self) -> Result<u8> {
        match self {
            Self::Solve(solve) => solve.run(),
            Self::Check(check) => check.run(),
            Self::Stress(stress) => stress.run(),
            Self::Grade(grade) => grade.run(),
            Self::Generate(generate) => generate.run(),
            Self::Validate(validate) => validate.run(),
            Self::Health(health) => health.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "cubes", &mut script);
                Stdout::plain()?.write_all(&script)?;
                Ok(0)
            }
        }
    }
}
