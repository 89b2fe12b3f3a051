//! Fits the configuration to the limits of the operating system.

use bytesize::ByteSize;
use cubes_server::{Config, container_memory_limit};

/// Descriptors for connections above the limit, the metrics port, files and the runtime.
const RESERVED_DESCRIPTORS: usize = 112;

/// Raises the descriptor limit, and fits `config` to the system. Returns warnings to log.
pub(super) fn apply_system_limits(config: &mut Config) -> Vec<String> {
    let mut warnings = Vec::new();
    let descriptor_limit = raise_descriptor_limit(config.max_connections + RESERVED_DESCRIPTORS);
    let max_connections =
        descriptor_limit.saturating_sub(RESERVED_DESCRIPTORS).max(descriptor_limit / 4).max(1);
    if max_connections < config.max_connections {
        config.max_connections = max_connections;
        warnings.push(format!(
            "the system allows {descriptor_limit} open files, so --max-connections is lowered to {max_connections}"
        ));
    }
    let peak_size = (config.max_memory / 2).saturating_mul(3).saturating_add(32 << 20);
    if let Some(limit) = container_memory_limit().filter(|&limit| limit < peak_size) {
        let peak_size = ByteSize(peak_size as u64);
        let limit = ByteSize(limit as u64);
        warnings.push(format!(
            "this --max-memory can take up to {peak_size}, but the container's limit is {limit}"
        ));
    }
    warnings
}

/// Returns the limit that is in force afterwards.
#[cfg(unix)]
fn raise_descriptor_limit(requested: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = (requested as u64).min(maximum.unwrap_or(u64::MAX));
    let current = current.unwrap_or(u64::MAX);
    let is_raised = raised > current
        && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).is_ok();
    usize::try_from(if is_raised { raised } else { current }).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn raise_descriptor_limit(requested: usize) -> usize {
    requested
}
