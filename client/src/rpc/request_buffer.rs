//! The cubes of one batch, which are kept until it completes so that a retry can send them again.

use std::future::pending;
use std::mem;
use std::time::Duration;

use cubes_proto::v1::PackedCubes;
use cubes_solver::CubeVec;
use futures_util::stream::{BoxStream, Fuse, Stream, StreamExt};
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;

/// With one-byte colors, a message of this many cubes and their case sizes fits in one HTTP/2 frame of
/// 128 KiB. The server then solves it in the buffer that it was read into, without a copy.
const MAX_MESSAGE_CUBES: usize = 18_000;

/// The input has stalled when it yields no cubes for this long.
const INPUT_STALL_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct RequestMessage {
    pub(super) case_sizes: Vec<u32>,
    pub(super) cubes: PackedCubes,
}

/// A position in a batch: a number of leading cases, and the number of their cubes.
#[derive(Clone, Copy, Default)]
pub(crate) struct BatchOffset {
    pub(super) case_count: usize,
    pub(super) cube_count: usize,
}

pub(crate) struct RequestBuffer<'a> {
    /// It is empty for corners.
    case_sizes: &'a [u32],
    /// The cubes of each message, with their number.
    chunks: Vec<(PackedCubes, usize)>,
    input: Fuse<BoxStream<'a, CubeVec>>,
}

impl<'a> RequestBuffer<'a> {
    pub(crate) fn new(
        case_sizes: &'a [u32],
        input: impl Stream<Item = CubeVec> + Send + 'a,
    ) -> Self {
        Self { case_sizes, chunks: Vec::new(), input: input.boxed().fuse() }
    }

    /// Sends the batch from `start` on, and then drops `sender`. It returns only if the input stalls.
    pub(super) async fn send_until_input_stalls(
        &mut self,
        start: BatchOffset,
        sender: Sender<RequestMessage>,
    ) {
        // Every case has a cube, so in chunks of this length no size is sent after its cubes.
        let case_sizes = self.case_sizes.get(start.case_count..).unwrap_or_default();
        let mut size_chunks = case_sizes.chunks(MAX_MESSAGE_CUBES);
        let mut cubes_to_skip = start.cube_count;
        for index in 0.. {
            let Ok(chunk) = timeout(INPUT_STALL_TIMEOUT, self.get_chunk(index)).await else {
                return;
            };
            let cubes = match chunk {
                Some((_, cube_count)) if cube_count <= cubes_to_skip => {
                    cubes_to_skip -= cube_count;
                    continue;
                }
                Some((mut cubes, _)) => {
                    cubes.split_to(mem::take(&mut cubes_to_skip));
                    cubes
                }
                // The server will report that the remaining cases have no cubes.
                None if size_chunks.len() > 0 => CubeVec::default().into(),
                None => break,
            };
            let case_sizes = size_chunks.next().unwrap_or_default().to_vec();
            // If the RPC has ended, its response says why.
            if sender.send(RequestMessage { case_sizes, cubes }).await.is_err() {
                break;
            }
        }
        drop(sender);
        pending().await
    }

    pub(super) async fn buffer_remaining_input(&mut self) {
        self.get_chunk(usize::MAX).await;
    }

    /// Waits for the chunk at `index`. It returns `None` if the input ends before it.
    async fn get_chunk(&mut self, index: usize) -> Option<(PackedCubes, usize)> {
        while index >= self.chunks.len() {
            let cubes = self.input.next().await?;
            let total_count = cubes.len();
            let mut packed = PackedCubes::from(cubes);
            for start in (0..total_count).step_by(MAX_MESSAGE_CUBES) {
                let cube_count = MAX_MESSAGE_CUBES.min(total_count - start);
                self.chunks.push((packed.split_to(cube_count), cube_count));
            }
        }
        Some(self.chunks[index].clone())
    }
}
