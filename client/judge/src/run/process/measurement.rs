//! Sums the CPU time and memory of a process tree on Linux. A process may exit at any moment, so
//! every read of `/proc` may fail.
//!
//! Each page counts once. A fork shares its parent's pages, so it adds only its private ones.
//! File-backed pages, such as the C library's, are shared with every process, and are not summed.
//! The kernel's proportional set size would be simpler, but it falls when other programs map the
//! same files, and it counts twice during a `vfork`, which is how `system` starts a shell.

use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use procfs::process::{Process, SmapsRollup, Stat, StatFlags, Status, Task};
use procfs::{FromBufRead, FromRead, ProcResult};

use super::limits::Sample;

/// The kernel counts pages on each core, and sums them only periodically.
const COUNTER_ERROR_BYTES: u64 = 16 << 20;

struct ProcessMemory {
    /// The resident bytes that no other process of the tree counts.
    private_bytes: u64,
    /// The process's peak resident set size. It catches a peak between two samples.
    peak_bytes: u64,
}

pub(super) fn sample(mut processes: Vec<Stat>) -> Sample {
    // Forks go first. If a parent exited after it was measured, its pages would be counted again.
    processes.sort_by_key(|process| !is_fork(process));
    let (mut total_bytes, mut peak_bytes) = (0, 0);
    for memory in processes.iter().filter(|process| !may_be_vfork(process)).filter_map(read_memory)
    {
        total_bytes += memory.private_bytes;
        peak_bytes = peak_bytes.max(memory.peak_bytes);
    }
    let ticks: u64 = processes.iter().map(count_cpu_ticks).sum();
    Sample {
        cpu_time: Duration::from_millis(1000 * ticks / procfs::ticks_per_second()),
        memory_bytes: total_bytes.max(peak_bytes),
        is_runnable: processes.iter().any(is_runnable),
        has_unread_output: false,
    }
}

/// The kernel's exact totals for the children that this process has reaped. They cover the time
/// after the last sample.
pub(super) fn sample_reaped_children() -> Result<Sample> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu_micros = (usage.user_time() + usage.system_time()).num_microseconds();
    // A child's peak includes the time before `exec`, when it had this process's memory.
    let LossyStatus(own_status) = Process::myself()?.read("status")?;
    let inherited_bytes = (own_status.vmhwm.unwrap_or(0) << 10) + COUNTER_ERROR_BYTES;
    let peak_bytes = u64::try_from(usage.max_rss())? << 10;
    Ok(Sample {
        cpu_time: Duration::from_micros(cpu_micros.try_into()?),
        memory_bytes: if peak_bytes > inherited_bytes { peak_bytes } else { 0 },
        ..Sample::default()
    })
}

/// The CPU time of its threads, and of the children that it has reaped.
fn count_cpu_ticks(process: &Stat) -> u64 {
    (process.utime + process.stime).saturating_add_signed(process.cutime + process.cstime)
}

/// Whether it was forked, and has not called `exec`.
fn is_fork(process: &Stat) -> bool {
    StatFlags::from_bits_retain(process.flags).contains(StatFlags::PF_FORKNOEXEC)
}

/// Whether it is a fork that has neither computed nor slept yet. After a `vfork`, all of its
/// parent's memory would look private to it.
fn may_be_vfork(process: &Stat) -> bool {
    is_fork(process) && count_cpu_ticks(process) == 0 && process.state != 'S'
}

/// A main thread that has exited shows no memory, so this reads the first thread that does.
fn read_memory(process: &Stat) -> Option<ProcessMemory> {
    list_threads(process).find_map(|thread| {
        let LossyStatus(status) = thread.read("status").ok()?;
        let peak_bytes = status.vmhwm? << 10;
        let private_bytes = if is_fork(process) {
            let rollup: SmapsRollup = thread.read("smaps_rollup").ok()?;
            *rollup.memory_map_rollup.iter().next()?.extension.map.get("Private_Dirty")?
        } else {
            (status.rssanon? + status.rssshmem?) << 10
        };
        Some(ProcessMemory { private_bytes, peak_bytes })
    })
}

fn is_runnable(process: &Stat) -> bool {
    let mut thread_states = list_threads(process).filter_map(|thread| thread.stat().ok());
    process.state == 'R' || thread_states.any(|thread| thread.state == 'R')
}

fn list_threads(process: &Stat) -> impl Iterator<Item = Task> {
    Process::new(process.pid).and_then(|process| process.tasks()).into_iter().flatten().flatten()
}

/// A `status` file whose process name need not be UTF-8. The kernel truncates a name at 15 bytes,
/// which may be inside a character.
struct LossyStatus(Status);

impl FromBufRead for LossyStatus {
    fn from_buf_read<R: BufRead>(mut reader: R) -> ProcResult<Self> {
        let mut bytes = Vec::new();
        Read::read_to_end(&mut reader, &mut bytes)?;
        Status::from_read(String::from_utf8_lossy(&bytes).as_bytes()).map(Self)
    }
}
