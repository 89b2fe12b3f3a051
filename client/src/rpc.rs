//! Solves one batch with a streaming RPC, and resumes it after a failure.
//!
//! A case's result depends on nothing else, and is kept only when it is complete. Any replica can
//! therefore take over from any other, and no result is lost or repeated.

mod request_buffer;
mod results;

use std::time::Duration;

use cubes_proto::{HEARTBEAT_KEY, Malformed};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Request;

use crate::channel::{Attempt, Call};
use crate::failure::Failure;
use crate::transport::Transport;
pub(crate) use request_buffer::RequestBuffer;
use request_buffer::RequestMessage;
pub(crate) use results::{BatchResults, CornerResults, TowerResults};

/// The server sends this many heartbeats in each idle timeout. That is two in the shortest timeout
/// for a first response, which matters if a proxy holds the headers until the first message.
const HEARTBEATS_PER_IDLE_TIMEOUT: u32 = 16;

/// After receiving only heartbeats for this long, the client reports that the server is busy.
const BUSY_REPORT_DELAY: Duration = Duration::from_secs(5);

pub(crate) struct BatchCall<'a, Results> {
    pub(crate) requests: RequestBuffer<'a>,
    pub(crate) results: Results,
}

impl<Results: BatchResults> Call for BatchCall<'_, Results> {
    async fn run_attempt(&mut self, attempt: &mut Attempt<'_>) -> Result<(), Failure> {
        loop {
            let transport = attempt.connect().await?;
            let (sender, receiver) = mpsc::channel(1);
            let completed_offset = self.results.completed_offset();
            let outcome = tokio::select! {
                biased;
                () = self.requests.send_until_input_stalls(completed_offset, sender) => None,
                outcome = run_rpc(attempt, transport, receiver, &mut self.results) => Some(outcome),
            };
            self.results.discard_incomplete();
            match outcome {
                Some(outcome) => return outcome,
                // The RPC is cancelled, so that the server holds no memory for a slow producer.
                None => self.requests.buffer_remaining_input().await,
            }
        }
    }

    fn missing_result_count(&self) -> usize {
        self.results.case_count() - self.results.completed_offset().case_count
    }
}

async fn run_rpc<Results: BatchResults>(
    attempt: &mut Attempt<'_>,
    transport: Transport,
    messages: mpsc::Receiver<RequestMessage>,
    results: &mut Results,
) -> Result<(), Failure> {
    let mut request = Request::new(ReceiverStream::new(messages));
    let heartbeat_interval =
        (attempt.channel.idle_timeout / HEARTBEATS_PER_IDLE_TIMEOUT).min(BUSY_REPORT_DELAY / 2);
    request.metadata_mut().insert(HEARTBEAT_KEY, (heartbeat_interval.as_millis() as u64).into());
    if let Some(authorization) = &attempt.channel.authorization {
        request.metadata_mut().insert("authorization", authorization.clone());
    }

    let mut responses = Results::start_rpc(transport, request).await?.into_inner();
    let mut report_busy_at = Some(Instant::now() + BUSY_REPORT_DELAY);
    while let Some(response) = responses.message().await? {
        attempt.record_response();
        let is_heartbeat = response == Results::Response::default();
        if !is_heartbeat {
            report_busy_at = None;
            results.append_response(&response)?;
        } else if report_busy_at.take_if(|time| *time <= Instant::now()).is_some() {
            attempt.report_busy("it is busy, or the link to it is slow");
        }
    }

    let completed_count = results.completed_offset().case_count;
    if completed_count < results.case_count() {
        let description =
            format!("ended after {completed_count} of {} cases", results.case_count());
        return Err(Malformed::new("the stream", description).into());
    }
    Ok(())
}
