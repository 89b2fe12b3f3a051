//! Rejects a request that is not gRPC. tonic would answer it with HTTP 200, so that an HTTP probe
//! would always pass.

use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body_util::Full;
use tonic::Status;
use tonic::body::Body;

use crate::resources::MemoryReservation;

/// An error that is sent as a plain HTTP response.
pub(super) struct HttpError {
    pub(super) status_code: StatusCode,
    pub(super) message: &'static str,
}

impl HttpError {
    /// The gRPC status that the log and the metrics show.
    pub(super) fn to_status(&self) -> Status {
        match self.status_code {
            StatusCode::FORBIDDEN => Status::permission_denied(self.message),
            _ => Status::invalid_argument(self.message),
        }
    }

    /// `reservation` is held until the body has been sent.
    pub(super) fn into_response(self, reservation: MemoryReservation) -> Response<Body> {
        let body = reservation.attach_to(format!("{}\n", self.message).into());
        let mut response = Response::new(Body::new(Full::new(body)));
        *response.status_mut() = self.status_code;
        if self.status_code == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }
}

pub(super) fn check_is_grpc(request: &Request<Body>) -> Result<(), HttpError> {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let suffix = content_type.and_then(|value| value.as_bytes().strip_prefix(b"application/grpc"));
    let (status_code, message) = if !matches!(suffix, Some([] | [b';', ..] | b"+proto")) {
        (
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "this port serves gRPC, so the content-type must be application/grpc",
        )
    } else if request.version() != Version::HTTP_2 {
        (StatusCode::HTTP_VERSION_NOT_SUPPORTED, "gRPC needs HTTP/2")
    } else if request.method() != Method::POST {
        (StatusCode::METHOD_NOT_ALLOWED, "gRPC needs POST")
    } else {
        return Ok(());
    };
    Err(HttpError { status_code, message })
}
