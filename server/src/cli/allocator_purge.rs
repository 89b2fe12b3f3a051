//! Limits the memory that the allocator holds beyond what is in use, which no reservation covers.

use std::ffi::c_long;
use std::time::Duration;

use cubes_server::resident_memory;

/// Freed blocks of this size always go back to the system at once.
const LARGE_BLOCK_KIB: c_long = 1024;
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const CHECKS_PER_PURGE: usize = 20;

pub(super) fn limit_retained_memory(max_memory: usize) {
    // With huge pages, each thread would keep about 4 MiB. If this fails, the server still works.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    tokio::spawn(async move {
        for check_index in (0..CHECKS_PER_PURGE).cycle() {
            // Keeping freed blocks saves about a quarter of the time, but they can exceed the
            // memory in use. So they are kept only while the process is well within its bound.
            let is_near_limit = resident_memory().is_some_and(|bytes| bytes > max_memory / 4 * 5);
            let size = if is_near_limit { 0 } else { LARGE_BLOCK_KIB };
            mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, size);
            // mimalloc purges only during allocation, so an idle server must call `collect`.
            if is_near_limit || check_index == 0 {
                mimalloc::collect(true);
            }
            tokio::time::sleep(MEMORY_CHECK_INTERVAL).await;
        }
    });
}
