//! Runs a command until it exits or exceeds a limit, and captures its output.
//!
//! Each command runs under a [`supervisor`] process of its own:
//!
//! ```text
//! grader ── Request, on stdin ──> supervisor ──> command ──> its descendants
//!        <─ Response, on stdout ─
//! ```
//!
//! The supervisor sets the resource limits, adopts the command's orphans, and kills the whole
//! process tree at the end. It also does so when its stdin closes, so no command outlives the
//! grader, however the grader ends.

mod capture;
#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod descendants;
mod limits;
#[cfg(target_os = "linux")]
mod measurement;
mod process_tree;
mod protocol;
#[cfg(unix)]
mod rlimits;
pub mod supervisor;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStdout;

#[cfg(target_os = "linux")]
pub(super) use self::confinement::describe_missing_support;
pub use self::limits::Limits;
pub(super) use self::limits::{Limit, MAX_DIRECTORY_BYTES, Usage};
use self::protocol::Response;
pub(super) use self::protocol::{Execution, OutputLimits, Request, Termination};

/// The environment variables of a command.
pub(super) struct Environment {
    /// Whether it also gets the grader's own variables.
    pub(super) inherits_variables: bool,
    pub(super) variables: Vec<(&'static str, OsString)>,
}

/// The inner error means that the command cannot be started. The outer one is a system error.
///
/// Dropping the future kills the command and its descendants.
pub(super) async fn execute(
    request: &Request,
    environment: Environment,
) -> Result<io::Result<Execution>> {
    let mut supervisor =
        SupervisorHandle::spawn(request, environment).context("cannot start a supervisor")?;
    let response = supervisor.send_request(request).await;
    match response.context("a supervisor exited without a result")? {
        Response::Finished(execution) => Ok(Ok(execution)),
        Response::NotStarted { os_error } => Ok(Err(io::Error::from_raw_os_error(os_error))),
        Response::Failed { message } => bail!(message),
    }
}

struct SupervisorHandle(Child);

impl SupervisorHandle {
    fn spawn(request: &Request, environment: Environment) -> io::Result<Self> {
        // On Linux, this path stays valid if the executable is replaced by an upgrade.
        let executable: PathBuf = cfg_select! {
            target_os = "linux" => "/proc/self/exe".into(),
            _ => std::env::current_exe()?,
        };
        let mut command = Command::new(executable);
        command.arg(supervisor::ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped());
        // A signal to the grader's process group, such as Ctrl-C, must not reach the supervisor.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);

        // The command inherits the supervisor's environment and working directory.
        if !environment.inherits_variables {
            command.env_clear();
        }
        command.envs(environment.variables);
        if let Some(directory) = &request.directory {
            command.current_dir(directory);
        }
        command.spawn().map(Self)
    }

    async fn send_request(&mut self, request: &Request) -> Result<Response> {
        self.0.stdin.as_ref().context("stdin is not piped")?.write_all(&request.encode()?)?;
        let stdout = self.0.stdout.take().context("stdout is not piped")?;
        let mut response = Vec::new();
        ChildStdout::from_std(stdout)?.read_to_end(&mut response).await?;
        Response::decode(&response)
    }
}

impl Drop for SupervisorHandle {
    fn drop(&mut self) {
        // `wait` closes stdin first. It returns once the command's files are no longer in use.
        let _ = self.0.wait();
    }
}
