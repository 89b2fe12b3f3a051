//! A command's process together with all of its descendants.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use wait_timeout::ChildExt;

use super::limits::Sample;
use super::protocol::{Request, Termination};
#[cfg(target_os = "linux")]
use super::{confinement, descendants::Descendants, measurement};

pub(super) struct ProcessTree {
    root: Child,
    #[cfg(target_os = "linux")]
    descendants: Descendants,
}

impl ProcessTree {
    /// Starts `command` in a new process group. The inner error is that of the spawn itself.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(super) fn spawn(mut command: Command, request: &Request) -> Result<io::Result<Self>> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        cfg_select! {
            target_os = "linux" => {
                let descendants = Descendants::track()?;
                let root = confinement::spawn(&mut command, request)?;
                Ok(root.map(|root| Self { root, descendants }))
            }
            _ => Ok(command.spawn().map(|root| Self { root })),
        }
    }

    /// The tree's current usage, or `None` on a platform that cannot measure it.
    pub(super) fn sample(&mut self) -> Option<Sample> {
        cfg_select! {
            target_os = "linux" => Some(measurement::sample(self.descendants.refresh())),
            _ => None,
        }
    }

    /// Returns whether the root process exited within `timeout`.
    pub(super) fn wait_for_root(&mut self, timeout: Duration) -> io::Result<bool> {
        Ok(self.root.wait_timeout(timeout)?.is_some())
    }

    /// Kills whatever still runs. Returns how the root ended, and the tree's total usage.
    pub(super) fn kill_and_reap(mut self) -> Result<(Termination, Option<Sample>)> {
        // These fail only if nothing is left to kill.
        let _ = self.root.kill();
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.root),
            rustix::process::Signal::KILL,
        );
        let termination = to_termination(self.root.wait()?);
        cfg_select! {
            target_os = "linux" => {
                self.descendants.kill_and_reap();
                Ok((termination, Some(measurement::sample_reaped_children()?)))
            }
            _ => Ok((termination, None)),
        }
    }
}

fn to_termination(status: ExitStatus) -> Termination {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Termination::Signal(signal);
    }
    Termination::ExitCode(status.code().unwrap_or(-1))
}
