//! The bounds on every configurable duration. They keep timer arithmetic from overflowing.

use std::time::Duration;

/// The resolution of tokio's timers.
pub const MIN_DURATION: Duration = Duration::from_millis(1);

/// One year of 365.25 days.
pub const MAX_DURATION: Duration = Duration::from_hours(365 * 24 + 6);
