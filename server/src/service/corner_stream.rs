//! StreamCorners: one response for each request.

use std::sync::Arc;

use cubes_proto::direct;
use cubes_solver::{find_corners, with_cubes};
use futures_util::{Stream, stream};
use tokio::task::coop;
use tonic::{Status, Streaming};

use super::message_types::{StreamCornersRequest, StreamCornersResponse};
use super::stream_error::StreamError;
use crate::context::CallContext;
use crate::resources::MemoryReservation;
use crate::telemetry::Activity;

/// A corner takes one byte before encoding, and one after.
const RESPONSE_BYTES_PER_CUBE: usize = 2;

pub(super) struct CornerStream {
    call: Arc<CallContext>,
    requests: Streaming<StreamCornersRequest>,
    answered_case_count: u64,
}

impl CornerStream {
    pub(super) fn new(call: Arc<CallContext>, requests: Streaming<StreamCornersRequest>) -> Self {
        Self { call, requests, answered_case_count: 0 }
    }

    pub(super) fn into_responses(
        self,
    ) -> impl Stream<Item = Result<StreamCornersResponse, Status>> {
        stream::try_unfold(self, async |mut this| match this.next_response().await {
            Ok(response) => Ok(response.map(|response| (response, this))),
            Err(error) => Err(error.into_status(this.answered_case_count)),
        })
    }

    async fn next_response(&mut self) -> Result<Option<StreamCornersResponse>, StreamError> {
        // Yielding before the request is read means that no decoded request is held meanwhile.
        coop::consume_budget().await;
        let Some(request) = self.requests.message().await? else { return Ok(None) };
        let cubes = request.try_map(direct::StreamCornersRequest::validate)?;

        let copied_bytes = if cubes.as_byte_cubes().is_some() { 0 } else { cubes.colors.len() };
        let bytes = copied_bytes + RESPONSE_BYTES_PER_CUBE * cubes.cube_count()?;
        let _reservation = MemoryReservation::try_new(&self.call.consumer, bytes)?;
        self.call.stats.lock().set_activity(Some(Activity::Solve));
        let corners = match cubes.as_byte_cubes() {
            Some(cubes) => find_corners(cubes),
            None => with_cubes!(cubes.unpack()?, cubes => find_corners(&cubes)),
        };
        self.call.stats.lock().set_activity(None);

        self.call.record_solved_cubes(corners.len());
        self.answered_case_count += corners.len() as u64;
        Ok(Some(StreamCornersResponse(corners)))
    }
}
