//! Solves an input, from text to text.
//!
//! Each chunk goes through five steps. One pool of workers runs them all, and a worker usually takes
//! a chunk through every step, so its data stays in one core's cache.
//!
//! | Step | Where | In input order? |
//! |---|---|---|
//! | read | [`Chunk::read`](cubes_text::read::Chunk::read) | yes |
//! | scan | [`Chunk::scan`](cubes_text::read::Chunk::scan) | no |
//! | parse into jobs | [`batcher`] | yes |
//! | solve and format | [`worker`] | no |
//! | write | [`worker::JobOutput::write`] | yes |
//!
//! With a server, batches leave the pool after parsing and return as answers to format. The main
//! thread runs the RPCs in [`remote`], so no worker waits for one.

mod batcher;
mod job;
mod pool;
mod remote;
mod remote_queue;
mod reorder_buffer;
mod settings;
mod worker;

use std::io::Write;
use std::num::NonZero;
use std::thread;

use anyhow::{Context, Result};
use cubes_text::read::{CHUNK_BYTES, Input, Source};
use cubes_text::write::Format;

use pool::Pool;
pub(crate) use remote::Remote;
use settings::Settings;

/// The steps that run in order cannot keep more workers than this busy.
const MAX_THREADS: usize = 16;

/// The pipeline may hold this much for each worker and each replica.
const BUFFER_BYTES_PER_WORKER_OR_REPLICA: usize = 4 << 20;

/// The target for the bytes of cubes in one RPC. For a pipe, it is the size of a read.
const REMOTE_BATCH_BYTES: usize = 512 << 10;

/// The number of cores that this process may use.
pub(crate) fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Writes the answers to `input`, whose text is in `source`. Without `remote`, it solves them itself.
/// The answers to earlier cases are written before any error is returned.
pub(crate) fn solve(
    source: Source,
    input: Input,
    remote: Option<&Remote>,
    format: Format,
    output: impl Write + Send + 'static,
) -> Result<()> {
    let max_thread_count = match (remote, source.is_short()) {
        (_, true) => 0,
        (None, false) => count_cores().min(MAX_THREADS),
        // One worker may be blocked on the input when answers arrive.
        (Some(_), false) => count_cores().clamp(2, MAX_THREADS),
    };
    // An RPC has a fixed cost, so a server gets large batches. A file's chunks can be gathered into
    // one. A pipe's cannot, since its next read may block, so it is read in larger chunks.
    let (chunk_bytes, batch_bytes) = match (remote, source.size) {
        (None, _) => (CHUNK_BYTES, 0),
        (Some(_), Some(_)) => (CHUNK_BYTES, REMOTE_BATCH_BYTES),
        (Some(_), None) => (REMOTE_BATCH_BYTES, 0),
    };
    let worker_and_replica_count =
        max_thread_count.max(1) + remote.map_or(0, Remote::replica_count);
    let settings = Settings {
        problem: input.parser.problem(),
        format,
        is_remote: remote.is_some(),
        max_thread_count,
        chunk_bytes: source.select_chunk_bytes(chunk_bytes),
        batch_bytes,
        max_buffered_bytes: worker_and_replica_count * BUFFER_BYTES_PER_WORKER_OR_REPLICA,
    };
    let (pool, outcome) = Pool::start(source.into_utf8_reader(), input, Box::new(output), settings);
    let outcome = match remote {
        Some(remote) => remote.solve_until(outcome, &pool, settings.problem),
        None => outcome.blocking_recv(),
    };
    outcome.context("the workers stopped without a result")?
}
