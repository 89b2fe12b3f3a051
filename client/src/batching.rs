//! Divides an input stream into the batches that become RPCs.

use std::mem;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use cubes_proto::CUBES_PER_MESSAGE;
use cubes_solver::{Batch, CubeVec};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::coop::unconstrained;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;

/// While an earlier batch is in flight, a batch that is not full waits this long for more cases.
const MAX_BATCH_DELAY: Duration = Duration::from_millis(1);

/// The input is not polled while this many parts of an incomplete case are waiting to be sent.
const MAX_QUEUED_PARTS: usize = 4;

/// A batch counts as in flight until this is dropped.
pub(crate) type InFlightGuard = Arc<()>;

/// Gathers `cases` into batches of about one message each.
pub(crate) fn collect_batches<Case: Send>(
    cases: impl Stream<Item = Case> + Send,
    count_cubes: impl Fn(&Case) -> usize + Copy + Send + Sync,
) -> impl Stream<Item = (Vec<Case>, InFlightGuard)> + Send {
    let initial_state = (Box::pin(cases.fuse()), InFlightGuard::default());
    stream::unfold(initial_state, move |(mut cases, guard)| async move {
        let mut builder = BatchBuilder { cases: Vec::new(), cube_count: 0, count_cubes };
        builder.push(cases.next().await?);
        let has_batch_in_flight = Arc::strong_count(&guard) > 1;
        builder.push_ready_cases(cases.as_mut()).await;
        if has_batch_in_flight {
            builder.push_cases_until_deadline(cases.as_mut()).await;
        }
        Some(((builder.cases, guard.clone()), (cases, guard)))
    })
}

struct BatchBuilder<Case, CountCubes> {
    cases: Vec<Case>,
    cube_count: usize,
    count_cubes: CountCubes,
}

impl<Case, CountCubes: Fn(&Case) -> usize> BatchBuilder<Case, CountCubes> {
    fn push(&mut self, case: Case) {
        self.cube_count += (self.count_cubes)(&case).max(1);
        self.cases.push(case);
    }

    fn is_full(&self) -> bool {
        self.cube_count >= CUBES_PER_MESSAGE
    }

    async fn push_cases_until_deadline(&mut self, mut cases: Pin<&mut impl Stream<Item = Case>>) {
        let mut deadline = pin!(sleep(MAX_BATCH_DELAY));
        while !self.is_full() {
            tokio::select! {
                biased;
                case = cases.next() => match case {
                    Some(case) => self.push(case),
                    None => return,
                },
                () = &mut deadline => return,
            }
            self.push_ready_cases(cases.as_mut()).await;
        }
    }

    /// Stops when `cases` is pending twice in a row. tokio's streams return `Pending` periodically
    /// only to yield, with or without the cooperative budget.
    async fn push_ready_cases(&mut self, mut cases: Pin<&mut impl Stream<Item = Case>>) {
        unconstrained(async {
            let mut context = Context::from_waker(Waker::noop());
            let mut was_pending = false;
            while !self.is_full() {
                match cases.as_mut().poll_next(&mut context) {
                    Poll::Ready(Some(case)) => {
                        self.push(case);
                        was_pending = false;
                    }
                    Poll::Pending if !was_pending => was_pending = true,
                    _ => return,
                }
            }
        })
        .await;
    }
}

/// The case sizes of one batch, and its cubes, some of which may still be arriving.
pub(crate) struct StreamedBatch {
    pub(crate) case_sizes: Vec<u32>,
    pub(crate) cubes: ReceiverStream<CubeVec>,
}

/// A batch whose last case is incomplete.
struct OpenBatch {
    sender: mpsc::Sender<CubeVec>,
    missing_cube_count: usize,
}

/// Yields each of `batches` at once, even if its last case is incomplete. The rest of that case is
/// forwarded from the later batches while the returned stream is being polled.
pub(crate) fn join_continued_cases(
    batches: impl Stream<Item = Batch> + Send,
) -> impl Stream<Item = StreamedBatch> + Send {
    let initial_state = (Box::pin(batches), None::<OpenBatch>);
    stream::unfold(initial_state, |(mut batches, mut open_batch)| async move {
        let Batch { case_sizes, cubes } = loop {
            let mut batch = batches.next().await?;
            if let Some(open) = &mut open_batch {
                let cube_count = batch.cubes.len().min(open.missing_cube_count);
                let later_cubes = batch.cubes.split_off(cube_count);
                // If the call has already ended, it needs no more cubes.
                let _ = open.sender.send(mem::replace(&mut batch.cubes, later_cubes)).await;
                open.missing_cube_count -= cube_count;
                open_batch.take_if(|open| open.missing_cube_count == 0);
            }
            if !batch.case_sizes.is_empty() || !batch.cubes.is_empty() {
                break batch;
            }
        };
        let expected_count: usize = case_sizes.iter().map(|&size| size as usize).sum();
        let missing_cube_count = expected_count.saturating_sub(cubes.len());
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_PARTS);
        sender.try_send(cubes).expect("a new channel has capacity");
        let open_batch =
            (missing_cube_count > 0).then_some(OpenBatch { sender, missing_cube_count });
        let batch = StreamedBatch { case_sizes, cubes: ReceiverStream::new(receiver) };
        Some((batch, (batches, open_batch)))
    })
}
