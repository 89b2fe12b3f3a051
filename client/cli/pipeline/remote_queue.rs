//! The batches that are waiting to be sent to a server, or for its answers.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};

use anyhow::Result;
use cubes_solver::Batch;

/// Reading pauses while this many batches are unsent.
const MAX_UNSENT_BATCHES: usize = 2;

#[derive(Default)]
pub(super) struct RemoteQueue {
    unsent: VecDeque<Batch>,
    /// One entry for each set of answers that is expected, in order.
    unanswered: VecDeque<UnansweredBatch>,
    /// How the input ended, once it has.
    input_outcome: Option<Result<()>>,
    sender_waker: Option<Waker>,
}

struct UnansweredBatch {
    /// The bytes of cubes that the client keeps for a retry.
    retained_bytes: usize,
    /// A copy of the cases if the format needs them, and otherwise empty.
    input: Batch,
}

impl RemoteQueue {
    pub(super) fn is_full(&self) -> bool {
        self.unsent.len() >= MAX_UNSENT_BATCHES
    }

    pub(super) fn memory(&self) -> usize {
        self.unanswered.iter().map(|batch| batch.retained_bytes + batch.input.cubes.memory()).sum()
    }

    /// Adds a batch that starts at least one case. [`Self::pop_answered`] will return `input`.
    pub(super) fn push_cases(&mut self, batch: Batch, input: Batch) {
        self.unanswered.push_back(UnansweredBatch { retained_bytes: 0, input });
        self.push_cubes(batch);
    }

    /// Adds a batch that continues the last case.
    pub(super) fn push_cubes(&mut self, batch: Batch) {
        if let Some(last) = self.unanswered.back_mut() {
            last.retained_bytes += batch.cubes.memory();
        }
        self.unsent.push_back(batch);
        self.wake_sender();
    }

    pub(super) fn close(&mut self, input_outcome: Result<()>) {
        self.input_outcome = Some(input_outcome);
        self.wake_sender();
    }

    pub(super) fn poll_unsent(&mut self, context: &mut Context<'_>) -> Poll<Option<Batch>> {
        if self.unsent.is_empty() && self.input_outcome.is_none() {
            self.sender_waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(self.unsent.pop_front())
    }

    /// Removes the oldest unanswered batch, and returns the copy of its cases.
    pub(super) fn pop_answered(&mut self) -> Batch {
        self.unanswered.pop_front().map(|batch| batch.input).unwrap_or_default()
    }

    pub(super) fn take_input_error(&mut self) -> Option<anyhow::Error> {
        self.input_outcome.take()?.err()
    }

    fn wake_sender(&mut self) {
        if let Some(waker) = self.sender_waker.take() {
            waker.wake();
        }
    }
}
