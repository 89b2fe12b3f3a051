//! Confines a command with Landlock. A thread restricts itself, and the process that it spawns
//! inherits the restrictions. The supervisor's other threads stay outside.

use std::process::{Child, Command};
use std::{io, thread};

use anyhow::{Context, Result, anyhow};
use landlock::{
    ABI, Access, AccessFs, AccessNet, LandlockStatus, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::protocol::Request;

/// Everything that this version can restrict is denied by default. An older kernel enforces the
/// part that it supports.
const LANDLOCK_ABI: ABI = ABI::V10;

/// Spawns `command`, confined if `request` says so. The inner error is that of the spawn itself.
pub(super) fn spawn(command: &mut Command, request: &Request) -> Result<io::Result<Child>> {
    let Some(readable_paths) = &request.readable_paths else {
        return Ok(command.spawn());
    };
    run_on_new_thread(|| {
        let readable_paths = readable_paths.iter().chain(&request.input);
        let writable_paths = request.directory.as_deref().into_iter().chain(["/dev/null".as_ref()]);
        create_ruleset()?
            .add_rules(path_beneath_rules(readable_paths, AccessFs::from_read(LANDLOCK_ABI)))?
            .add_rules(path_beneath_rules(writable_paths, AccessFs::from_all(LANDLOCK_ABI)))?
            .restrict_self()?;
        drop_capabilities()?;
        Ok(command.spawn())
    })
    .context("cannot set up the sandbox, which --no-sandbox turns off")
}

/// What this kernel cannot confine, of files and TCP.
pub(in crate::run) fn describe_missing_support() -> Result<Option<&'static str>> {
    let status = run_on_new_thread(|| Ok(create_ruleset()?.restrict_self()?.landlock))?;
    Ok(match status {
        LandlockStatus::Available { effective_abi, .. } => match effective_abi {
            ABI::V1 | ABI::V2 => Some("programs can use TCP and truncate files before Linux 6.2"),
            ABI::V3 => Some("programs can use TCP before Linux 6.7"),
            _ => None,
        },
        LandlockStatus::NotEnabled | LandlockStatus::NotImplemented => {
            Some("this kernel has no Landlock, so programs can use your files and the network")
        }
    })
}

fn create_ruleset() -> Result<RulesetCreated> {
    Ok(Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK_ABI))?
        .handle_access(AccessNet::from_all(LANDLOCK_ABI))?
        .scope(Scope::from_all(LANDLOCK_ABI))?
        .create()?)
}

/// Root's capabilities would let a command read the grader's `/proc/PID/environ`. `exec` does not
/// restore them, because `restrict_self` sets `no_new_privs`.
fn drop_capabilities() -> io::Result<()> {
    // Root needs this one to run other users' executables. It does not override Landlock.
    let kept = capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let inheritable = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable })?)
}

fn run_on_new_thread<T: Send>(task: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, task)?;
        thread.join().map_err(|_| anyhow!("a thread panicked"))?
    })
}
