//! What every step of a run shares.

use cubes_text::problem::Problem;
use cubes_text::write::Format;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) problem: Problem,
    pub(super) format: Format,
    /// Whether a server solves the cases.
    pub(super) is_remote: bool,
    /// The maximum number of worker threads. With 0, the calling thread does all the work.
    pub(super) max_thread_count: usize,
    /// The size of one read.
    pub(super) chunk_bytes: usize,
    /// Cubes are gathered into one batch until they take this many bytes.
    pub(super) batch_bytes: usize,
    /// Reading pauses while the cases and answers that are not yet written hold more than this.
    pub(super) max_buffered_bytes: usize,
}
