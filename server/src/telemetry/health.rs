//! The standard gRPC health service. The server is serving until shutdown begins.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::method::Service;

pub(crate) fn create_health_service(drain_started: CancellationToken) -> HealthServer<impl Health> {
    HealthServer::new(ServerHealth { drain_started })
}

struct ServerHealth {
    drain_started: CancellationToken,
}

impl ServerHealth {
    /// The empty name stands for the whole server.
    fn get_status(&self, request: &Request<HealthCheckRequest>) -> ServingStatus {
        match request.get_ref().service.as_str() {
            name if !["", Service::Cubes.name()].contains(&name) => ServingStatus::ServiceUnknown,
            _ if self.drain_started.is_cancelled() => ServingStatus::NotServing,
            _ => ServingStatus::Serving,
        }
    }
}

fn to_response(status: ServingStatus) -> HealthCheckResponse {
    HealthCheckResponse { status: status.into() }
}

#[tonic::async_trait]
impl Health for ServerHealth {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.get_status(&request) {
            ServingStatus::ServiceUnknown => Err(Status::not_found(format!(
                "unknown service; use \"\" or {:?}",
                Service::Cubes.name()
            ))),
            status => Ok(Response::new(to_response(status))),
        }
    }

    /// The stream ends when shutdown begins, so that it does not delay the drain.
    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let first = self.get_status(&request);
        let last = (first == ServingStatus::Serving).then_some(ServingStatus::NotServing);
        let shutdown = stream::once(self.drain_started.clone().cancelled_owned());
        let statuses = stream::iter([first]).chain(shutdown.flat_map(move |()| stream::iter(last)));
        Ok(Response::new(statuses.map(to_response).map(Ok).boxed()))
    }
}
