//! Tracks the descendants of this process on Linux, including those that start a new session.
//!
//! Linux allocates PIDs in increasing order, and `/proc/loadavg` has the latest one. A refresh
//! therefore reads only the known descendants and the PIDs that are new, however many processes the
//! machine has. `/proc/PID/task/TID/children` would be simpler, but not every kernel has it.

use std::collections::HashSet;
use std::io;
use std::ops::RangeInclusive;

use procfs::process::{Process, Stat, all_processes};
use procfs::{Current, LoadAverage};
use rustix::process::{self, Pid, Signal, WaitOptions};

/// A PID is allocated shortly before it appears in `/proc`, so it is looked up this many times.
const LOOKUP_COUNT: usize = 4;

/// The `exit_signal` of a thread other than its process's main thread.
const THREAD_EXIT_SIGNAL: i32 = -1;

pub(super) struct Descendants {
    own_pid: i32,
    /// Each process comes after its parent.
    known_pids: Vec<i32>,
    /// The latest PID at each of the last refreshes, oldest first.
    latest_pids: [i32; LOOKUP_COUNT],
}

impl Descendants {
    /// Makes this process a subreaper, so that an orphan remains its descendant.
    pub(super) fn track() -> io::Result<Self> {
        process::set_child_subreaper(Some(process::getpid()))?;
        let own_pid = process::getpid().as_raw_pid();
        Ok(Self { own_pid, known_pids: Vec::new(), latest_pids: [own_pid; LOOKUP_COUNT] })
    }

    /// The current descendants. A parent is read before its children, so that the CPU time of a
    /// child that it reaps meanwhile is not counted twice.
    pub(super) fn refresh(&mut self) -> Vec<Stat> {
        let mut tree_pids = HashSet::from([self.own_pid]);
        let new_pids = self.list_new_pids();
        let mut descendants = Vec::new();
        for &pid in self.known_pids.iter().chain(&new_pids) {
            if !tree_pids.contains(&pid)
                && let Some(stat) = read_stat(pid)
                && stat.exit_signal != Some(THREAD_EXIT_SIGNAL)
                && tree_pids.contains(&stat.ppid)
            {
                tree_pids.insert(pid);
                descendants.push(stat);
            }
        }
        self.known_pids = descendants.iter().map(|stat| stat.pid).collect();
        descendants
    }

    fn list_new_pids(&mut self) -> Vec<i32> {
        let latest = LoadAverage::current().map_or(0, |load| load.latest_pid.cast_signed());
        let range = find_allocated_range(&[&self.latest_pids[..], &[latest]].concat());
        self.latest_pids.rotate_left(1);
        self.latest_pids[LOOKUP_COUNT - 1] = latest;
        range.map_or_else(|| list_all_pids().collect(), Iterator::collect)
    }

    /// Kills and reaps the children of this process, until it has none. Killing a child may
    /// reparent its children to this process.
    pub(super) fn kill_and_reap(&self) {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) if self.kill_children() > 0 => drop(process::wait(WaitOptions::empty())),
                _ => return,
            }
        }
    }

    /// Returns the number of children that were killed.
    fn kill_children(&self) -> usize {
        list_all_pids()
            .filter(|&pid| read_stat(pid).is_some_and(|stat| stat.ppid == self.own_pid))
            .filter_map(Pid::from_raw)
            .filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok())
            .count()
    }
}

/// The PIDs that were allocated between the first and the last of `latest_pids`. It is `None` if
/// the counter wrapped around, or reads 0 because `/proc` is emulated.
fn find_allocated_range(latest_pids: &[i32]) -> Option<RangeInclusive<i32>> {
    let (&first, &last) = (latest_pids.first()?, latest_pids.last()?);
    (first > 0 && latest_pids.is_sorted()).then(|| first + 1..=last)
}

fn read_stat(pid: i32) -> Option<Stat> {
    Process::new(pid).ok()?.stat().ok()
}

fn list_all_pids() -> impl Iterator<Item = i32> {
    all_processes().into_iter().flatten().flatten().map(|process| process.pid)
}

#[cfg(test)]
mod tests {
    use super::find_allocated_range;

    #[test]
    fn allocated_range_is_known_only_while_pids_increase() {
        assert_eq!(find_allocated_range(&[7, 7, 9, 12]), Some(8..=12));
        assert_eq!(find_allocated_range(&[7, 7, 7]).map(Iterator::count), Some(0));
        assert_eq!(find_allocated_range(&[32_000, 32_700, 300]), None);
        assert_eq!(find_allocated_range(&[400, 300, 500]), None);
        assert_eq!(find_allocated_range(&[0, 0, 0]), None);
    }
}
