//! How each kind of submission is started.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use cubes_text::problem::Problem;

use super::build::Build;
use super::language::Language;
use super::spawn_error::{self, Subcommand};
use crate::run::command_line::CommandLine;
use crate::run::process::{Environment, Execution, Request, execute};
use crate::run::sandbox::{ReadAccess, RunConditions, Sandbox};
use crate::run::test_result::SubmissionError;

pub(in crate::run) enum Launcher {
    Source(Box<Build>),
    Executable(CommandLine),
    /// The `--with` command, whose last argument is the submission.
    Script(CommandLine),
    /// A command given to `stress`. It is the user's own, so it is not confined.
    UserCommand(Vec<OsString>),
}

impl Launcher {
    /// The inner error means that the command did not start.
    pub(in crate::run) async fn execute(
        &self,
        sandbox: Sandbox,
        conditions: RunConditions<'_>,
    ) -> Result<io::Result<Execution>> {
        match self {
            Self::Source(build) => build.execute(conditions).await,
            Self::Executable(command) | Self::Script(command) => {
                sandbox.execute(command, ReadAccess::Unrestricted, conditions).await
            }
            Self::UserCommand(arguments) => {
                let request = Request {
                    arguments: arguments.clone(),
                    input: conditions.input.map(Into::into),
                    directory: None,
                    readable_paths: None,
                    limits: conditions.limits,
                    output_limits: conditions.output_limits,
                };
                execute(&request, Environment { inherits_variables: true, variables: Vec::new() })
                    .await
            }
        }
    }

    pub(in crate::run) fn is_sandboxed(&self, sandbox: Sandbox) -> bool {
        sandbox == Sandbox::Enabled && !matches!(self, Self::UserCommand(_))
    }

    /// The language, if it was built from sources.
    pub(in crate::run) fn language(&self) -> Option<Language> {
        match self {
            Self::Source(build) => Some(build.language),
            _ => None,
        }
    }

    /// Whether the file that it runs is empty. That is the last argument, after any interpreter.
    pub(in crate::run) fn is_empty_file(&self) -> bool {
        self.arguments().last().is_some_and(|file| spawn_error::is_empty_file(file.as_ref()))
    }

    /// Explains why the submission `name` did not start. Only an executable gets a verdict for
    /// that. Otherwise, the user's own command or toolchain is at fault.
    pub(in crate::run) fn diagnose_spawn_error(
        &self,
        problem: Problem,
        name: &Path,
        error: &io::Error,
    ) -> Result<SubmissionError> {
        match self {
            Self::Executable(_) => {
                let message = spawn_error::describe(Subcommand::Grade, problem, name, error);
                Ok(SubmissionError::CannotRun(message))
            }
            Self::UserCommand(_) => {
                bail!(spawn_error::describe(Subcommand::Stress, problem, name, error))
            }
            Self::Source(_) | Self::Script(_) => {
                bail!("cannot run {:?}: {error}", self.arguments()[0])
            }
        }
    }

    fn arguments(&self) -> &[OsString] {
        match self {
            Self::Source(build) => &build.run_command.arguments,
            Self::Executable(command) | Self::Script(command) => &command.arguments,
            Self::UserCommand(arguments) => arguments,
        }
    }
}
