//! The handlers of `CubeService`. Each validates its request, solves it, and responds.

mod case_solver;
mod codec;
mod corner_stream;
mod heartbeat;
mod message_types;
mod stream_error;
mod tower_stream;
mod unary;

mod generated {
    #![allow(unreachable_pub, reason = "tonic-build generates public items")]
    tonic::include_proto!("cubes.v1");
}

use corner_stream::CornerStream;
use cubes_proto::direct;
use cubes_solver::find_corner;
use futures_util::stream::BoxStream;
use generated::cube_service_server::CubeService;
pub(crate) use generated::cube_service_server::CubeServiceServer;
use heartbeat::{parse_heartbeat_interval, with_heartbeat};
use message_types::*;
use tonic::{Request, Response, Status, Streaming};
use tower_stream::TowerStream;

use crate::context::CallContext;

pub(crate) struct CubeHandlers;

#[tonic::async_trait]
impl CubeService for CubeHandlers {
    type StreamTowersStream = BoxStream<'static, Result<StreamTowersResponse, Status>>;
    type StreamCornersStream = BoxStream<'static, Result<StreamCornersResponse, Status>>;

    async fn build_tower(
        &self,
        request: Request<BuildTowerRequest>,
    ) -> Result<Response<BuildTowerResponse>, Status> {
        let case = request.into_inner().try_map(direct::BuildTowerRequest::validate)?;
        let towers = unary::solve_cases(CallContext::current(), &case).await?;
        Ok(Response::new(BuildTowerResponse(towers)))
    }

    async fn batch_build_towers(
        &self,
        request: Request<BatchBuildTowersRequest>,
    ) -> Result<Response<BatchBuildTowersResponse>, Status> {
        let call = CallContext::current();
        let cases = request.into_inner().try_map(direct::BatchBuildTowersRequest::validate)?;
        unary::check_batch_case_sizes(&call, &cases)?;
        let towers = unary::solve_cases(call, &cases).await?;
        Ok(Response::new(BatchBuildTowersResponse(towers)))
    }

    async fn check_tower(
        &self,
        request: Request<CheckTowerRequest>,
    ) -> Result<Response<CheckTowerResponse>, Status> {
        let request = request.into_inner().try_map(direct::CheckTowerRequest::validate)?;
        let (case, layers) = &*request;
        let response = unary::check_tower(CallContext::current(), case, layers).await?;
        Ok(Response::new(response))
    }

    async fn find_corner(
        &self,
        request: Request<FindCornerRequest>,
    ) -> Result<Response<FindCornerResponse>, Status> {
        let cube = request.get_ref().checked_cube()?;
        let corner = find_corner(&cube);
        CallContext::current().record_solved_cubes(1);
        Ok(Response::new(corner.into()))
    }

    async fn stream_towers(
        &self,
        request: Request<Streaming<StreamTowersRequest>>,
    ) -> Result<Response<Self::StreamTowersStream>, Status> {
        let heartbeat_interval = parse_heartbeat_interval(request.metadata());
        let responses =
            TowerStream::new(CallContext::current(), request.into_inner()).into_responses();
        Ok(Response::new(with_heartbeat(responses, heartbeat_interval)))
    }

    async fn stream_corners(
        &self,
        request: Request<Streaming<StreamCornersRequest>>,
    ) -> Result<Response<Self::StreamCornersStream>, Status> {
        let heartbeat_interval = parse_heartbeat_interval(request.metadata());
        let responses =
            CornerStream::new(CallContext::current(), request.into_inner()).into_responses();
        Ok(Response::new(with_heartbeat(responses, heartbeat_interval)))
    }
}
