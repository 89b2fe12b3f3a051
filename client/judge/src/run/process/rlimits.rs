//! The resource limits that a supervisor sets on itself, and its command inherits.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use super::limits::{Limit, MAX_DIRECTORY_BYTES};
use super::protocol::Termination;

/// Judges give a large stack, and solutions rely on it for local arrays and deep recursion. This is
/// far from any usual memory limit, so that infinite recursion always gets the same verdict.
const STACK_BYTES: u64 = 192 << 20;

/// Sets the stack size. With `should_limit_files`, also limits file sizes and disables core dumps.
pub(super) fn apply(should_limit_files: bool) -> Result<()> {
    // The soft limit alone is set, because some solutions raise it themselves.
    let set_stack = |bytes: u64| {
        let maximum = getrlimit(Resource::Stack).maximum.map(|maximum| maximum.max(bytes));
        setrlimit(Resource::Stack, Rlimit { current: Some(bytes), maximum })
    };
    // Only a privileged process may raise a hard limit.
    set_stack(STACK_BYTES)
        .or_else(|_| set_stack(cap_at_hard_limit(Resource::Stack, STACK_BYTES)))
        .context("cannot set the stack size")?;

    if should_limit_files {
        for (resource, bytes) in [(Resource::Fsize, MAX_DIRECTORY_BYTES), (Resource::Core, 0)] {
            let limit = Some(cap_at_hard_limit(resource, bytes));
            setrlimit(resource, Rlimit { current: limit, maximum: limit })
                .with_context(|| format!("cannot set the resource limit {resource:?}"))?;
        }
    }
    Ok(())
}

fn cap_at_hard_limit(resource: Resource, value: u64) -> u64 {
    getrlimit(resource).maximum.map_or(value, |maximum| maximum.min(value))
}

/// Recognizes a signal that a resource limit caused. It fails if the cause may be a hard limit of
/// this machine, which must not decide a verdict.
pub(super) fn interpret_signal(
    termination: Termination,
    should_limit_files: bool,
) -> Result<Termination> {
    let Termination::Signal(signal) = termination else { return Ok(termination) };
    match Signal::from_named_raw(signal) {
        // macOS has a hard limit of 64 MiB that no user can raise.
        Some(Signal::SEGV) if cfg!(target_os = "linux") => {
            require_hard_limit(Resource::Stack, "stack limit (ulimit -Hs)", STACK_BYTES)?;
            Ok(termination)
        }
        Some(Signal::XFSZ) if should_limit_files => {
            require_hard_limit(
                Resource::Fsize,
                "file size limit (ulimit -Hf)",
                MAX_DIRECTORY_BYTES,
            )?;
            Ok(Termination::LimitExceeded(Limit::DirectorySize))
        }
        _ => Ok(termination),
    }
}

fn require_hard_limit(resource: Resource, name: &str, bytes: u64) -> Result<()> {
    let granted_bytes = cap_at_hard_limit(resource, bytes);
    ensure!(
        granted_bytes == bytes,
        "cannot give a verdict: the hard {name} is {}, and a program that failed may need {}",
        ByteSize(granted_bytes),
        ByteSize(bytes),
    );
    Ok(())
}
