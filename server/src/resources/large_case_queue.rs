//! Large cases wait here, in arrival order, before any of their cubes are solved.
//!
//! Cases start while their estimated sizes add up to at most half of the memory. Without the queue,
//! an overloaded server would start many cases, and then evict most of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

/// A case keeps its permit while it solves this many cubes in each interval. One whose client sends
/// or reads more slowly continues without a permit, so that the next case can start.
const MIN_CUBES_PER_INTERVAL: usize = 50_000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// The semaphore counts memory in units of this size, because it takes a `u32`.
const UNIT_BYTES: usize = 64 << 10;

pub(crate) struct LargeCaseQueue {
    semaphore: Arc<Semaphore>,
    total_units: usize,
    /// Each waiting case holds a clone.
    waiter_refcount: Arc<()>,
}

impl LargeCaseQueue {
    pub(crate) fn new(max_memory: usize) -> Self {
        let total_units = (max_memory / 2 / UNIT_BYTES).clamp(1, 1 << 28);
        Self {
            semaphore: Arc::new(Semaphore::new(total_units)),
            total_units,
            waiter_refcount: Arc::default(),
        }
    }

    pub(crate) fn waiting_count(&self) -> usize {
        Arc::strong_count(&self.waiter_refcount) - 1
    }

    /// Waits until a case that needs about `estimated_bytes` may start.
    pub(crate) async fn acquire(&self, estimated_bytes: usize) -> QueuePermit {
        let units = estimated_bytes.div_ceil(UNIT_BYTES).min(self.total_units) as u32;
        let semaphore = self.semaphore.clone();
        let waiter_refcount = self.waiter_refcount.clone();
        let interval_cube_count = Arc::new(AtomicUsize::new(0));
        let observed_cube_count = interval_cube_count.clone();
        let (start_sender, start_receiver) = tokio::sync::oneshot::channel();
        // A task holds the permit, because a call whose client does not read is not polled at all.
        let task = tokio::spawn(async move {
            let permit = semaphore.acquire_many_owned(units).await.ok();
            drop(waiter_refcount);
            let _ = start_sender.send(());
            hold_while_progressing(permit, &observed_cube_count).await;
        });
        let permit = QueuePermit { interval_cube_count, _task: AbortOnDropHandle::new(task) };
        let _ = start_receiver.await;
        permit
    }
}

async fn hold_while_progressing(
    _permit: Option<OwnedSemaphorePermit>,
    interval_cube_count: &AtomicUsize,
) {
    sleep(PROGRESS_INTERVAL).await;
    while interval_cube_count.swap(0, Relaxed) >= MIN_CUBES_PER_INTERVAL {
        sleep(PROGRESS_INTERVAL).await;
    }
}

/// Held while a large case runs. Dropping it lets the next one start.
pub(crate) struct QueuePermit {
    /// The number of cubes solved in the current interval.
    interval_cube_count: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl QueuePermit {
    pub(crate) fn record_progress(&self, cube_count: usize) {
        self.interval_cube_count.fetch_add(cube_count, Relaxed);
    }
}
