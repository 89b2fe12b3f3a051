//! Empty responses that a client can ask for, to tell a busy server from a frozen one.

use std::time::Duration;

use cubes_proto::HEARTBEAT_KEY;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use tokio::time::timeout;
use tonic::Status;
use tonic::metadata::MetadataMap;

const MIN_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn parse_heartbeat_interval(metadata: &MetadataMap) -> Option<Duration> {
    let milliseconds: u32 = metadata.get(HEARTBEAT_KEY)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_millis(milliseconds.into()).max(MIN_INTERVAL))
}

/// `responses`, with an empty one after each `interval` in which there was none.
pub(super) fn with_heartbeat<T: Default + Send + 'static>(
    responses: impl Stream<Item = Result<T, Status>> + Send + 'static,
    interval: Option<Duration>,
) -> BoxStream<'static, Result<T, Status>> {
    let responses = responses.boxed();
    let Some(interval) = interval else { return responses };
    let with_heartbeats = stream::unfold(responses, move |mut responses| async move {
        let next = timeout(interval, responses.next()).await;
        Some((next.unwrap_or_else(|_| Some(Ok(T::default())))?, responses))
    });
    with_heartbeats.boxed()
}
