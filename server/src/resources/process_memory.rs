//! The memory that the operating system reports for this process.

/// The memory limit of this process's Linux control group, if it has one.
pub fn container_memory_limit() -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {
            use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

            let pid = sysinfo::get_current_pid().ok()?;
            let mut system = System::new().ok()?;
            let no_details = ProcessRefreshKind::nothing().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, no_details);
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            let limit = system.process(pid)?.cgroup_limits()?.total_memory;
            // Without a limit, sysinfo reports the machine's memory.
            usize::try_from(limit).ok().filter(|_| limit < system.total_memory())
        }
        _ => None,
    }
}

/// The bytes of this process that are in physical memory. Only Linux reports this.
pub fn resident_memory() -> Option<usize> {
    cfg_select! {
        target_os = "linux" => {
            let kibibytes = procfs::process::Process::myself().ok()?.status().ok()?.vmrss?;
            (kibibytes << 10).try_into().ok()
        }
        _ => None,
    }
}
