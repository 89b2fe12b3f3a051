//! The two streaming RPCs: how each starts, and how its responses are validated and collected.
//!
//! A result is kept only if it fits a case that was sent, so a faulty server can neither add to the
//! output nor exhaust the memory.

use cubes_proto::Malformed;
use cubes_proto::v1::cube_service_client::CubeServiceClient;
use cubes_proto::v1::{
    StreamCornersRequest, StreamCornersResponse, StreamTowersRequest, StreamTowersResponse,
};
use cubes_solver::{Corner, Layer, Towers};
use futures_util::StreamExt;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::request_buffer::{BatchOffset, RequestMessage};
use crate::transport::Transport;

/// A batch has at most one layer for each cube, but the tower of a large case is usually far shorter.
const MAX_PREALLOCATED_LAYERS: usize = 1 << 17;

type RequestStream = Request<ReceiverStream<RequestMessage>>;
type RpcResult<T> = Result<Response<Streaming<T>>, Status>;

/// The results of one batch, over all its attempts.
pub(crate) trait BatchResults: Send {
    type Response: Default + PartialEq + Send;

    fn start_rpc(
        transport: Transport,
        request: RequestStream,
    ) -> impl Future<Output = RpcResult<Self::Response>> + Send;

    fn append_response(&mut self, response: &Self::Response) -> Result<(), Malformed>;

    /// Removes any result that has arrived only in part.
    fn discard_incomplete(&mut self);

    /// The leading cases whose results are complete.
    fn completed_offset(&self) -> BatchOffset;

    /// The number of cases in the batch.
    fn case_count(&self) -> usize;
}

fn create_stub(transport: Transport) -> CubeServiceClient<Transport> {
    let origin = transport.origin();
    CubeServiceClient::with_origin(transport, origin)
}

pub(crate) struct TowerResults<'a> {
    case_sizes: &'a [u32],
    towers: &'a mut Towers,
    completed_offset: BatchOffset,
    /// The sum of the heights of the complete towers.
    completed_layer_count: usize,
    /// The sum of all the heights that have arrived.
    expected_layer_count: usize,
}

impl<'a> TowerResults<'a> {
    pub(crate) fn new(case_sizes: &'a [u32], towers: &'a mut Towers) -> Self {
        towers.clear();
        let cube_count: usize = case_sizes.iter().map(|&size| size as usize).sum();
        towers.heights.reserve(case_sizes.len());
        towers.placements.reserve(cube_count.min(MAX_PREALLOCATED_LAYERS));
        let completed_offset = BatchOffset::default();
        Self {
            case_sizes,
            towers,
            completed_offset,
            completed_layer_count: 0,
            expected_layer_count: 0,
        }
    }
}

impl BatchResults for TowerResults<'_> {
    type Response = StreamTowersResponse;

    async fn start_rpc(transport: Transport, request: RequestStream) -> RpcResult<Self::Response> {
        let convert_message = |RequestMessage { case_sizes, cubes }| StreamTowersRequest {
            case_sizes,
            cubes: Vec::new(),
            packed_cubes: Some(cubes),
        };
        let request = request.map(|messages| messages.map(convert_message));
        create_stub(transport).stream_towers(request).await
    }

    fn append_response(&mut self, response: &Self::Response) -> Result<(), Malformed> {
        let heights = &response.heights;
        let case_sizes = &self.case_sizes[self.towers.heights.len()..];
        if heights.len() > case_sizes.len() {
            return Err(Malformed::new("heights", "has more towers than there are cases"));
        }
        let mut pairs = heights.iter().zip(case_sizes);
        if let Some((height, size)) = pairs.find(|&(height, &size)| !(1..=size).contains(height)) {
            let description = format_args!("has the value {height} for a case of size {size}");
            return Err(Malformed::new("heights", description));
        }
        self.expected_layer_count += heights.iter().map(|&height| height as usize).sum::<usize>();
        if self.towers.placements.len() + response.cube_numbers.len() > self.expected_layer_count {
            return Err(Malformed::new("cube_numbers", "has more layers than the heights allow"));
        }
        response.append_to(self.towers)?;

        let Towers { heights, placements } = &*self.towers;
        while let Some(&height) = heights.get(self.completed_offset.case_count)
            && let Some(tower) = placements[self.completed_layer_count..].get(..height as usize)
        {
            let size = self.case_sizes[self.completed_offset.case_count];
            if tower.last().is_some_and(|&base| Layer::from_placement(base).cube_number > size) {
                let description = format_args!("has a base cube beyond its case of size {size}");
                return Err(Malformed::new("cube_numbers", description));
            }
            self.completed_offset.case_count += 1;
            self.completed_offset.cube_count += size as usize;
            self.completed_layer_count += tower.len();
        }
        Ok(())
    }

    fn discard_incomplete(&mut self) {
        self.towers.heights.truncate(self.completed_offset.case_count);
        self.towers.placements.truncate(self.completed_layer_count);
        self.expected_layer_count = self.completed_layer_count;
    }

    fn completed_offset(&self) -> BatchOffset {
        self.completed_offset
    }

    fn case_count(&self) -> usize {
        self.case_sizes.len()
    }
}

pub(crate) struct CornerResults<'a> {
    cube_count: usize,
    corners: &'a mut Vec<Option<Corner>>,
}

impl<'a> CornerResults<'a> {
    pub(crate) fn new(cube_count: usize, corners: &'a mut Vec<Option<Corner>>) -> Self {
        corners.clear();
        corners.reserve(cube_count);
        Self { cube_count, corners }
    }
}

impl BatchResults for CornerResults<'_> {
    type Response = StreamCornersResponse;

    async fn start_rpc(transport: Transport, request: RequestStream) -> RpcResult<Self::Response> {
        let convert_message = |RequestMessage { cubes, .. }| StreamCornersRequest {
            cubes: Vec::new(),
            packed_cubes: Some(cubes),
        };
        let request = request.map(|messages| messages.map(convert_message));
        create_stub(transport).stream_corners(request).await
    }

    fn append_response(&mut self, response: &Self::Response) -> Result<(), Malformed> {
        if self.corners.len() + response.corners.len() > self.cube_count {
            return Err(Malformed::new("corners", "has more values than there are cubes"));
        }
        response.append_to(self.corners)
    }

    /// A corner is never split between responses.
    fn discard_incomplete(&mut self) {}

    fn completed_offset(&self) -> BatchOffset {
        BatchOffset { case_count: self.corners.len(), cube_count: self.corners.len() }
    }

    fn case_count(&self) -> usize {
        self.cube_count
    }
}
