//! Passes a request through each middleware, and then to its service.

use std::convert::Infallible;
use std::sync::Arc;

use http::{Request, Response};
use tonic::Status;
use tonic::body::Body;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::access_log::AccessLog;
use super::framing::{self, ResponseFramer};
use super::grpc_web::{self, GrpcWeb};
use super::{admission, authentication, protocol_check};
use crate::config::StartError;
use crate::context::{CallContext, ServerContext};
use crate::method::{RpcKind, Service};
use crate::resources::MemoryReservation;
use crate::service::{CubeHandlers, CubeServiceServer};
use crate::telemetry::{configure_reflection, create_health_service};

type BoxedGrpcService = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Grpc,
    GrpcWeb,
}

pub(crate) struct Router {
    grpc_web: Option<GrpcWeb>,
    health: BoxedGrpcService,
    reflection_v1: BoxedGrpcService,
    reflection_v1alpha: BoxedGrpcService,
}

impl Router {
    pub(crate) fn new(server: &ServerContext) -> Result<Self, StartError> {
        Ok(Self {
            grpc_web: GrpcWeb::new(&server.config.grpc_web_origins)?,
            health: BoxedGrpcService::new(create_health_service(server.drain_started.clone())),
            reflection_v1: BoxedGrpcService::new(configure_reflection().build_v1()?),
            reflection_v1alpha: BoxedGrpcService::new(configure_reflection().build_v1alpha()?),
        })
    }

    /// Returns the response headers. The body continues for as long as the call does.
    pub(crate) async fn handle_request(
        &self,
        call: &Arc<CallContext>,
        request: Request<Body>,
    ) -> Response<Body> {
        let grpc_web = self.grpc_web.as_ref().filter(|_| grpc_web::is_browser_request(&request));
        let check = match grpc_web {
            Some(grpc_web) => grpc_web.check_origin(&request),
            None => protocol_check::check_is_grpc(&request),
        };
        if let Err(error) = check {
            AccessLog::start(call, &request).record_failure(error.to_status());
            // The call is not admitted, but its task lives until the client has read the error.
            return error.into_response(MemoryReservation::for_response(
                &call.consumer,
                admission::CALL_BYTES,
            ));
        }
        match grpc_web {
            None => self.handle_grpc(call, request, Protocol::Grpc).await,
            Some(grpc_web) => {
                let handle_grpc = |request| self.handle_grpc(call, request, Protocol::GrpcWeb);
                Box::pin(grpc_web.translate(request, handle_grpc)).await
            }
        }
    }

    async fn handle_grpc(
        &self,
        call: &Arc<CallContext>,
        request: Request<Body>,
        protocol: Protocol,
    ) -> Response<Body> {
        let mut access_log = AccessLog::start(call, &request);
        let compression = framing::parse_compression(request.headers());
        let is_compressed = !matches!(compression, Ok(None));
        let result = async {
            // The method comes before the token, because AWS load balancers probe an unknown one.
            check_method(call, protocol)?;
            access_log.token_name = authentication::authenticate(call, request.headers())?;
            admission::admit_call(call, request.headers())?;
            let request = framing::frame_request(call, request, compression?);
            // After the response headers, the transport waits for an abort.
            tokio::select! {
                biased;
                Ok(response) = self.call_service(call, request) => Ok(response),
                status = call.wait_for_abort() => Err(status),
            }
        };
        let mut response = result.await.unwrap_or_else(Status::into_http);
        if is_compressed {
            framing::insert_accept_encoding(response.headers_mut());
        }
        access_log.observe(response.map(|body| ResponseFramer::new(call, body)))
    }

    async fn call_service(
        &self,
        call: &Arc<CallContext>,
        request: Request<Body>,
    ) -> Result<Response<Body>, Infallible> {
        let service = match call.method.service() {
            Service::Health => &self.health,
            Service::ReflectionV1 => &self.reflection_v1,
            Service::ReflectionV1Alpha => &self.reflection_v1alpha,
            Service::Cubes | Service::Unknown => {
                // Cloning a shared service would make all cores write to one reference count.
                return call.scope(CubeServiceServer::new(CubeHandlers).oneshot(request)).await;
            }
        };
        service.clone().oneshot(request).await
    }
}

fn check_method(call: &CallContext, protocol: Protocol) -> Result<(), Status> {
    if call.method.service() == Service::Unknown {
        Err(Status::unimplemented("unknown method"))
    } else if protocol == Protocol::GrpcWeb && call.method.kind() != RpcKind::Unary {
        Err(Status::unimplemented("gRPC-Web supports only the unary RPCs"))
    } else {
        Ok(())
    }
}
