//! `/metrics` and `/healthz`, in plain HTTP. `/healthz` is for probes that cannot use gRPC or TLS.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, header};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tonic::body::Body;

use super::accept::accept_connection;
use super::close::close_gracefully;
use super::http1;
use crate::context::ServerContext;

const MAX_CONNECTIONS: usize = 16;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(3);

/// Serves until it is dropped.
pub(crate) async fn serve_metrics(listener: TcpListener, server: &Arc<ServerContext>) {
    let mut connections = JoinSet::new();
    loop {
        let (mut socket, _) = accept_connection(&listener, &server.log_limiter).await;
        let server = server.clone();
        let handle_request =
            move |request: Request<_>| ready(build_response(request.uri().path(), &server));
        connections.spawn(timeout(CONNECTION_TIMEOUT, async {
            http1::serve_one_request(&mut socket, handle_request).await;
            close_gracefully(socket).await;
        }));
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
    }
}

fn build_response(path: &str, server: &ServerContext) -> Response<Body> {
    let (status_code, text) = match path {
        "/healthz" if !server.drain_started.is_cancelled() => {
            (StatusCode::OK, "SERVING\n".to_owned())
        }
        "/healthz" => (StatusCode::SERVICE_UNAVAILABLE, "NOT_SERVING\n".to_owned()),
        "/metrics" => match server.metrics.encode_text() {
            Ok(text) => (StatusCode::OK, text),
            Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, String::new()),
        },
        _ => (StatusCode::NOT_FOUND, "this port serves /metrics and /healthz\n".to_owned()),
    };
    let mut response = Response::new(Body::new(text));
    *response.status_mut() = status_code;
    let plain_text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, plain_text);
    response
}
