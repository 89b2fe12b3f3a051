//! Reports a thread that cannot start as an ordinary error.

use std::{panic, process};

/// Runs `start`, and exits with a message if it cannot start a thread. tokio and the logger report
/// that only by a panic.
pub(super) fn start_threads<T>(start: impl FnOnce() -> T) -> T {
    panic::set_hook(Box::new(|panic| {
        let cause = panic.payload_as_str().unwrap_or_default();
        eprintln!("cannot start a thread; check the limits on processes and memory: {cause}");
        process::exit(2);
    }));
    let started = start();
    drop(panic::take_hook());
    started
}
