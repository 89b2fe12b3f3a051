//! StreamTowers: requests feed the solver a slice at a time, and its towers become responses.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cubes_proto::direct::Cases;
use cubes_proto::v1;
use cubes_solver::Towers;
use futures_util::{Stream, stream};
use tokio::task::coop;
use tonic::{Status, Streaming};

use super::case_solver::{CaseSolver, MAX_SLICE_CUBES};
use super::message_types::{StreamTowersRequest, StreamTowersResponse};
use super::stream_error::StreamError;
use crate::context::CallContext;
use crate::resources::Reserved;

pub(super) struct TowerStream {
    call: Arc<CallContext>,
    requests: Streaming<StreamTowersRequest>,
    /// The last request, while it has cubes that are not solved.
    pending_request: Option<Reserved<Cases>>,
    solver: CaseSolver,
    /// How many layers have been sent of a tower that takes several responses.
    sent_layer_count: usize,
    answered_case_count: u64,
}

impl TowerStream {
    pub(super) fn new(call: Arc<CallContext>, requests: Streaming<StreamTowersRequest>) -> Self {
        let solver = CaseSolver::new(call.clone());
        Self {
            call,
            requests,
            pending_request: None,
            solver,
            sent_layer_count: 0,
            answered_case_count: 0,
        }
    }

    pub(super) fn into_responses(self) -> impl Stream<Item = Result<StreamTowersResponse, Status>> {
        stream::try_unfold(self, async |mut this| match this.next_response().await {
            Ok(response) => Ok(response.map(|response| (response, this))),
            Err(error) => Err(error.into_status(this.answered_case_count)),
        })
    }

    async fn next_response(&mut self) -> Result<Option<StreamTowersResponse>, StreamError> {
        while self.solver.towers().heights.is_empty() {
            // A case's size is checked only after all earlier cases are answered.
            self.solver.check_current_case_size()?;
            if let Some(cases) = &mut self.pending_request {
                self.solver.solve_slice(&mut cases.cubes).await?;
            } else {
                let Some(cases) = self.receive_cases().await? else { return Ok(None) };
                if cases.case_sizes.is_empty() && cases.cubes.colors.is_empty() {
                    return Ok(Some(StreamTowersResponse::default()));
                }
                self.solver.add_cases(&cases.case_sizes)?;
                self.pending_request = Some(cases);
            }
            if self.pending_request.as_ref().is_some_and(|cases| cases.cubes.colors.is_empty()) {
                self.pending_request = None;
            }
        }
        Ok(Some(StreamTowersResponse(self.take_layers())))
    }

    /// Returns the next request, validated, or `None` if the stream ends between cases.
    async fn receive_cases(&mut self) -> Result<Option<Reserved<Cases>>, StreamError> {
        let case_size = self.solver.current_case_size();
        self.call.has_incomplete_case.store(case_size > 0, Relaxed);
        // Yielding before the request is read means that no decoded request is held meanwhile.
        coop::consume_budget().await;
        let request = self.requests.message().await?;
        let solver = self.solver.batch_solver();
        let Some(request) = request else {
            v1::StreamTowersRequest::check_end(case_size, solver.builder().cube_count())?;
            return Ok(None);
        };
        Ok(Some(request.try_map(|request| request.validate(solver))?))
    }

    /// The towers of the last slice, or the next part of a large case's tower.
    fn take_layers(&mut self) -> Towers {
        let Towers { heights, placements } = self.solver.towers();
        if heights.len() > 1 || placements.len() <= MAX_SLICE_CUBES {
            self.answered_case_count += heights.len() as u64;
            return self.solver.take_towers();
        }
        let start = self.sent_layer_count;
        let end = placements.len().min(start + MAX_SLICE_CUBES);
        let part = Towers {
            heights: if start == 0 { heights.clone() } else { Vec::new() },
            placements: placements[start..end].to_vec(),
        };
        self.sent_layer_count = end;
        if end == placements.len() {
            self.sent_layer_count = 0;
            self.answered_case_count += 1;
            self.solver.take_towers();
        }
        part
    }
}
