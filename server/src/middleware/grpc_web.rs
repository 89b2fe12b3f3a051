//! Translates gRPC-Web from the allowed origins into gRPC, and answers their CORS preflights.

use std::convert::Infallible;
use std::time::Duration;

use cubes_proto::PUSHBACK_KEY;
use futures_util::FutureExt;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{ServiceBuilder, ServiceExt};
use tower_http::cors::{AllowHeaders, CorsLayer};

use super::protocol_check::HttpError;
use crate::config::StartError;
use crate::telemetry::REQUEST_ID;

const STATUS_HEADERS: [&str; 4] =
    ["grpc-status", "grpc-message", "grpc-status-details-bin", PUSHBACK_KEY];

pub(super) struct GrpcWeb {
    origins: Vec<HeaderValue>,
    cors: CorsLayer,
}

pub(super) fn is_browser_request(request: &Request<Body>) -> bool {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    request.method() == Method::OPTIONS
        || content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc-web"))
}

impl GrpcWeb {
    /// Returns `None` if there are no origins, which turns gRPC-Web off.
    pub(super) fn new(origins: &[String]) -> Result<Option<Self>, StartError> {
        let origins = origins.iter().map(|origin| {
            normalize_origin(origin).ok_or_else(|| StartError::Origin(origin.clone()))
        });
        let origins: Vec<_> = origins.collect::<Result<_, _>>()?;
        let cors = CorsLayer::new()
            .allow_origin(origins.clone())
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(
                [&STATUS_HEADERS.map(HeaderName::from_static)[..], &[REQUEST_ID]].concat(),
            )
            .max_age(Duration::from_mins(10));
        Ok((!origins.is_empty()).then_some(Self { origins, cors }))
    }

    pub(super) fn check_origin(&self, request: &Request<Body>) -> Result<(), HttpError> {
        match request.headers().get(header::ORIGIN) {
            Some(origin) if self.origins.contains(origin) => Ok(()),
            _ => Err(HttpError {
                status_code: StatusCode::FORBIDDEN,
                message: "the origin is not listed in --grpc-web",
            }),
        }
    }

    pub(super) async fn translate<F: Future<Output = Response<Body>>>(
        &self,
        request: Request<Body>,
        handle_grpc: impl Fn(Request<Body>) -> F,
    ) -> Response<Body> {
        let layers = ServiceBuilder::new().layer(&self.cors).layer(GrpcWebLayer::new());
        let service = layers.service_fn(|request| handle_grpc(request).map(Ok::<_, Infallible>));
        let Ok(response) = service.oneshot(request).await;
        response
    }
}

/// The origin as browsers send it: in lower case, with no trailing slash and no default port.
fn normalize_origin(origin: &str) -> Option<HeaderValue> {
    let uri: Uri = origin.trim().to_lowercase().parse().ok()?;
    let scheme = uri.scheme_str()?;
    let authority = uri.authority()?.as_str();
    let is_origin_only =
        uri.path() == "/" && uri.query().is_none() && !authority.contains(['*', '@']);
    let authority = authority.trim_end_matches(if scheme == "https" { ":443" } else { ":80" });
    format!("{scheme}://{authority}").parse().ok().filter(|_| is_origin_only)
}
