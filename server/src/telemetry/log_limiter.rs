//! A rate limit on the warnings that a client can cause.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::sleep;
use tonic::Code;

/// The number of gRPC status codes.
pub(super) const CODE_COUNT: usize = Code::Unauthenticated as usize + 1;

const WINDOW: Duration = Duration::from_secs(10);
const MAX_LINES_PER_WINDOW: usize = 20;

/// Each kind of line has its own limit, so that a flood of one kind does not hide the others.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LogKind {
    Connection,
    Handshake,
    Call(Code),
}

impl LogKind {
    fn all() -> impl Iterator<Item = Self> {
        let calls = (0..CODE_COUNT as i32).map(|code| Self::Call(code.into()));
        [Self::Connection, Self::Handshake].into_iter().chain(calls)
    }

    fn index(self) -> usize {
        match self {
            Self::Call(code) => code as usize,
            Self::Connection => CODE_COUNT,
            Self::Handshake => CODE_COUNT + 1,
        }
    }
}

#[derive(Default)]
pub(crate) struct LogLimiter {
    line_counts: [AtomicUsize; CODE_COUNT + 2],
}

impl LogLimiter {
    /// Counts a line, and returns whether it may be written.
    pub(crate) fn try_acquire(&self, kind: LogKind) -> bool {
        self.line_counts[kind.index()].fetch_add(1, Relaxed) < MAX_LINES_PER_WINDOW
    }

    pub(crate) async fn reset_periodically(&self) -> ! {
        loop {
            sleep(WINDOW).await;
            self.report_and_reset();
        }
    }

    /// Logs the number of suppressed lines, and starts a new window.
    pub(crate) fn report_and_reset(&self) {
        for kind in LogKind::all() {
            let line_count = self.line_counts[kind.index()].swap(0, Relaxed);
            if line_count > MAX_LINES_PER_WINDOW {
                let count = line_count - MAX_LINES_PER_WINDOW;
                tracing::warn!(?kind, count, "suppressed {count} log lines");
            }
        }
    }
}
