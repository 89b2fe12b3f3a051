//! Observes a call's status, and writes its log line and its metrics when it ends.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use cubes_proto::PUSHBACK_KEY;
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body_util::BodyExt;
use tonic::body::Body;
use tonic::{Code, Status};

use crate::context::{CallContext, create_cancelled_status};
use crate::telemetry::{CallLogEntry, LoggedHeaders, REQUEST_ID};

/// `h2` may hold response headers after their call has ended, when no reservation covers them.
const MAX_ECHOED_ID_BYTES: usize = 1 << 10;

/// Dropping it ends the call.
pub(super) struct AccessLog {
    call: Arc<CallContext>,
    pub(super) token_name: Option<Arc<str>>,
    headers: LoggedHeaders,
    /// A CORS preflight is logged if it is rejected, but the metrics do not count it as a call.
    is_preflight: bool,
    start_time: Instant,
    /// The status in the response, once there is one.
    result: Option<Result<(), Status>>,
}

impl AccessLog {
    pub(super) fn start(call: &Arc<CallContext>, request: &Request<Body>) -> Self {
        let is_preflight = request.method() == Method::OPTIONS;
        if !is_preflight {
            call.metrics().started.inc();
        }
        Self {
            call: call.clone(),
            token_name: None,
            headers: LoggedHeaders::from_headers(request.headers()),
            is_preflight,
            start_time: Instant::now(),
            result: None,
        }
    }

    pub(super) fn record_failure(mut self, status: Status) {
        self.result = Some(Err(status));
    }

    /// Echoes the request id, and reads the status from the headers or the trailers of `response`.
    pub(super) fn observe<B>(mut self, mut response: Response<B>) -> Response<Body>
    where
        B: http_body::Body<Data = Bytes, Error = Status> + Send + 'static,
    {
        let request_id = self.headers.request_id.as_ref();
        if let Some(request_id) = request_id.filter(|id| id.len() <= MAX_ECHOED_ID_BYTES) {
            response.headers_mut().insert(REQUEST_ID, request_id.clone());
        }
        // An early error has its status in the headers, and no body.
        self.read_status(response.headers_mut());
        if self.result.is_some() {
            return response.map(|_| Body::empty());
        }
        response.map(|body| {
            Body::new(body.map_frame(move |mut frame| {
                if let Some(trailers) = frame.trailers_mut() {
                    self.read_status(trailers);
                }
                frame
            }))
        })
    }

    fn read_status(&mut self, headers: &mut HeaderMap) {
        let Some(code) = headers.get(Status::GRPC_STATUS) else { return };
        let failure = if code == "0" { None } else { Status::from_header_map(headers) };
        if failure.as_ref().is_some_and(|status| status.code() != Code::Unavailable) {
            // An error without a retry delay is permanent, and -1 tells gRPC clients not to retry.
            headers.entry(PUSHBACK_KEY).or_insert(HeaderValue::from_static("-1"));
        }
        self.result = Some(failure.map_or(Ok(()), Err));
    }
}

impl Drop for AccessLog {
    fn drop(&mut self) {
        let call = &self.call;
        call.consumer.finish_call();
        // An aborted call can also fail in its handler, as a result of the abort.
        let abort_status = || call.consumer.abort_status().cloned();
        let failure = match self.result.take() {
            Some(Ok(())) => None,
            Some(Err(status)) => Some(abort_status().unwrap_or(status)),
            None => Some(abort_status().unwrap_or_else(create_cancelled_status)),
        };
        let code = failure.as_ref().map_or(Code::Ok, Status::code);
        let duration = self.start_time.elapsed();
        if !self.is_preflight {
            call.metrics().record_handled(code, duration);
        }
        if let Some(error) = call.consumer.limit_error().filter(|_| code == Code::ResourceExhausted)
        {
            call.server().metrics.record_limit_error(error);
        }
        let entry = CallLogEntry {
            peer_address: call.connection.peer_address,
            token_name: self.token_name.as_deref(),
            method: call.method,
            code,
            error_message: failure.as_ref().map(Status::message),
            duration,
            stats: &call.stats.lock(),
            headers: &self.headers,
        };
        entry.write(&call.server().log_limiter);
    }
}
