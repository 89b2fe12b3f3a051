//! A timer that can be reset often, because a reset does not wake the task that waits for it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

#[derive(Default)]
pub(crate) struct IdleTimer {
    last_reset: Mutex<Option<Instant>>,
}

impl IdleTimer {
    pub(crate) fn reset(&self) {
        *self.last_reset.lock() = Some(Instant::now());
    }

    /// Completes once there has been no reset for `timeout`, counted from now at the earliest.
    pub(crate) async fn wait_for_timeout(&self, timeout: Duration) {
        let mut start = Instant::now();
        loop {
            sleep_until(start + timeout).await;
            match *self.last_reset.lock() {
                Some(last_reset) if last_reset > start => start = last_reset,
                _ => return,
            }
        }
    }
}
