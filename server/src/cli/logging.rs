//! Structured logs on standard error. A thread writes them, so that a full pipe blocks no call.

use std::io::{self, IsTerminal};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// While this many lines wait to be written, new ones are dropped.
const MAX_WAITING_LINES: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

static DROPPED_LINES: OnceLock<ErrorCounter> = OnceLock::new();

pub(super) fn count_dropped_lines() -> usize {
    DROPPED_LINES.get().map_or(0, ErrorCounter::dropped_lines)
}

/// Dropping this writes the lines that are waiting.
pub(super) struct LogGuard(Option<WorkerGuard>);

impl Drop for LogGuard {
    /// `WorkerGuard` prints a flush failure to standard output, which may be the same full pipe.
    fn drop(&mut self) {
        let guard = self.0.take();
        let (done_sender, done_receiver) = mpsc::channel();
        let _ = thread::Builder::new().spawn(move || {
            drop(guard);
            done_sender.send(())
        });
        let _ = done_receiver.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// How and how much to log.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Logs")]
pub(super) struct LogOptions {
    /// Format of the logs on standard error
    #[arg(long, env = "CUBES_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// error, warn, info or debug; debug also logs successful calls
    #[arg(long, env = "CUBES_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogOptions {
    /// Installs the logger for the whole process.
    pub(super) fn start(&self) -> LogGuard {
        // Libraries' lines are filtered out: they have no rate limit, and can hold headers, and so
        // tokens. The server logs their errors itself. No level hides the start-up line, because
        // scripts read the port from it.
        let filter = Targets::new()
            .with_target("cubes_server", self.log_level)
            .with_target(cubes_server::START_LOG_TARGET, Level::INFO);
        let (writer, guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(MAX_WAITING_LINES)
            .finish(io::stderr());
        DROPPED_LINES.get_or_init(|| writer.error_counter());
        let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(filter).with(lines).init();
        LogGuard(Some(guard))
    }
}
