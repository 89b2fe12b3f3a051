//! The bounded, ordered pipeline under every streaming method of the client.

use std::panic::resume_unwind;

use futures_util::{Stream, StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use crate::error::Error;

/// The results of a batch. With an error, they are the results of the cases before it.
pub(crate) type BatchOutcome<Results> = (Results, Result<(), Error>);

/// Runs up to `max_in_flight` of `calls` concurrently, and yields their results in order. A call that
/// fails yields its partial results and then its error, which ends the stream.
///
/// Each call is a task, so it continues while the consumer processes earlier results.
pub(crate) fn run_in_order<Results, Call>(
    calls: impl Stream<Item = Call> + Send,
    max_in_flight: usize,
) -> impl Stream<Item = Result<Results, Error>> + Send + Unpin
where
    Call: Future<Output = BatchOutcome<Results>> + Send + 'static,
    Results: Send + 'static,
{
    let tasks = calls.map(|call| AbortOnDropHandle::new(tokio::spawn(call)));
    let outcomes = Box::pin(tasks.buffered(max_in_flight));
    let items = stream::unfold(Some(outcomes), |outcomes| async {
        let mut outcomes = outcomes?;
        let joined = outcomes.next().await?;
        let (results, status) = joined.unwrap_or_else(|error| resume_unwind(error.into_panic()));
        // Dropping the later calls cancels them.
        let remaining_outcomes = status.is_ok().then_some(outcomes);
        let items = [Ok(results)].into_iter().chain(status.err().map(Err));
        Some((stream::iter(items), remaining_outcomes))
    });
    Box::pin(items.flatten())
}
