//! What other gRPC clients, probes and browsers expect.

use std::sync::Arc;

use cubes_proto::v1::{BuildTowerRequest, BuildTowerResponse, FindCornerRequest};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::certificates::{CredentialFixture, SECRET};
use crate::client::*;
use crate::frames::*;
use crate::process::{Endpoint, Server};

/// An HTTP/1.1 request whose body is a FindCorner request.
fn encode_http1_request(http_method: &str, method: &str, headers: &str) -> Vec<u8> {
    let body = frame_message(&FindCornerRequest { cube: Some([1; 6].into()) });
    let head = format!(
        "{http_method} /cubes.v1.CubeService/{method} HTTP/1.1\r\nhost: test\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    [head.as_bytes(), &body].concat()
}

/// The whole response to such a request.
async fn send_http1_request(
    server: &Endpoint,
    http_method: &str,
    method: &str,
    headers: &str,
) -> String {
    let mut socket =
        connect_and_send(server, &encode_http1_request(http_method, method, headers)).await;
    let mut response = Vec::new();
    socket.read_to_end(&mut response).await.expect("a response");
    String::from_utf8_lossy(&response).into_owned()
}

const GRPC_WEB_HEADERS: &str =
    "content-type: application/grpc-web+proto\r\norigin: https://app.test\r\n";

#[tokio::test]
async fn returns_415_for_other_content_types() {
    let server = Server::start(&[]);
    let mut connection = open_raw_connection(&server, 65_535).await;
    for content_type in ["application/json", "application/grpc-web", "application/grpc+json"] {
        let request = http::Request::post("http://test/cubes.v1.CubeService/FindCorner")
            .header("content-type", content_type);
        let (response, _body) =
            connection.send_request(request.body(()).expect("a request"), true).expect("a stream");
        assert_eq!(response.await.expect("headers").status(), 415);
    }
    assert!(send_http1_request(&server, "GET", "FindCorner", "").await.starts_with("HTTP/1.1 415"));
    assert!(
        send_http1_request(&server, "POST", "FindCorner", GRPC_WEB_HEADERS)
            .await
            .starts_with("HTTP/1.1 415"),
        "gRPC-Web is off"
    );
}

#[tokio::test]
async fn lists_accepted_encodings_for_unknown_one() {
    let server = Server::start(&[]);
    let (response, _body) = start_raw_call(
        &open_raw_connection(&server, 65_535).await,
        "FindCorner",
        &[("grpc-encoding", "zstd")],
    )
    .await;
    let (_, status) = read_raw_response(response).await;
    assert_eq!(status.code(), Code::Unimplemented);
    assert_eq!(
        status.metadata().get("grpc-accept-encoding").expect("a list"),
        "gzip,deflate,identity"
    );
}

#[tokio::test]
async fn health_reports_unknown_service_as_specified() {
    let server = Server::start(&[]);
    let (mut client, request) = (
        HealthClient::new(connect_channel(&server).await),
        HealthCheckRequest { service: "other".into() },
    );
    assert_eq!(client.check(request.clone()).await.expect_err("unknown").code(), Code::NotFound);
    let first = client.watch(request).await.expect("headers").into_inner().message().await;
    assert_eq!(
        first.expect("no error").expect("a status").status().as_str_name(),
        "SERVICE_UNKNOWN"
    );
}

#[tokio::test]
async fn grpc_web_serves_unary_calls_to_allowed_origin_with_token() {
    let files = CredentialFixture::new();
    let server = files.start_server("--grpc-web HTTPS://App.test:443/ --token-file token");
    let with_token = format!("{GRPC_WEB_HEADERS}authorization: Bearer {SECRET}\r\n");
    let allowed = "access-control-allow-origin: https://app.test";
    let preflight = "origin: https://app.test\r\naccess-control-request-method: POST\r\n";
    for (http_method, method, headers, expected) in [
        ("OPTIONS", "FindCorner", preflight, [allowed, "HTTP/1.1 200"]),
        ("POST", "FindCorner", &with_token, [allowed, "grpc-status:0"]),
        ("POST", "FindCorner", GRPC_WEB_HEADERS, [allowed, "grpc-status: 16"]),
        ("POST", "StreamCorners", &with_token, [allowed, "grpc-status: 12"]),
        (
            "POST",
            "FindCorner",
            &with_token.replace("app.test", "other.test"),
            ["--grpc-web", "HTTP/1.1 403"],
        ),
    ] {
        let response = send_http1_request(&server, http_method, method, headers).await;
        assert!(expected.iter().all(|text| response.contains(text)), "{expected:?} in {response}");
    }
    assert_eq!(
        server.read_metric(&["grpc_server_started_total"]),
        4.0,
        "a preflight is not a call"
    );
}

#[tokio::test]
async fn serves_http1_over_tls_without_alpn() {
    let files = CredentialFixture::new();
    let server =
        files.start_server("--tls-cert ours.pem --tls-key ours.key --grpc-web https://app.test");
    #[allow(deprecated, reason = "it is the provider that the server uses")]
    let provider = tokio_rustls::rustls::crypto::ring::default_provider();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::from_pem_file(files.path("ours-ca.pem")));
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    let (name, socket) =
        ("cubes.test".try_into().expect("a name"), connect_and_send(&server, b"").await);
    let tls = TlsConnector::from(Arc::new(config)).connect(name, socket).await;
    let (mut tls, mut response) = (tls.expect("a handshake"), Vec::new());
    tls.write_all(&encode_http1_request("POST", "FindCorner", GRPC_WEB_HEADERS))
        .await
        .expect("sent");
    tls.read_to_end(&mut response).await.expect("a response");
    assert!(String::from_utf8_lossy(&response).contains("grpc-status:0"));
}

#[tokio::test]
async fn reads_every_member_of_gzip_message() {
    let server = Server::start(&[]);
    let one_cube = BuildTowerRequest { cubes: to_named_cubes(&[[1; 6]]) }.encode_to_vec();
    let members = compress("gzip", &one_cube).repeat(3);
    let connection = open_raw_connection(&server, 65_535).await;
    let (response, mut body) =
        start_raw_call(&connection, "BuildTower", &[("grpc-encoding", "gzip")]).await;
    let message = [&[1], &encode_message_prefix(members.len() as u32)[1..], &members].concat();
    body.send_data(message.into(), true).expect("sent");
    let mut response = response.await.expect("headers");
    assert_eq!(response.headers()["grpc-accept-encoding"], "gzip,deflate,identity");
    let data = response.body_mut().data().await.expect("a response").expect("no error");
    assert_eq!(BuildTowerResponse::decode(&data[5..]).expect("a tower").layers.len(), 3);
}

#[tokio::test]
async fn returns_unimplemented_for_unknown_method_without_token() {
    let files = CredentialFixture::new();
    let server = files.start_server("--token-file token");
    let connection = open_raw_connection(&server, 65_535).await;
    let (_, status) =
        make_raw_call(&connection, "/AWS.ALB/healthcheck", &[], encode_message_prefix(0)).await;
    assert_eq!(status.code(), Code::Unimplemented);
}

#[tokio::test]
async fn returns_405_for_methods_other_than_post() {
    let server = Server::start(&[]);
    let mut connection = open_raw_connection(&server, 65_535).await;
    for http_method in ["GET", "PUT", "HEAD"] {
        let request =
            http::Request::get("http://test/cubes.v1.CubeService/FindCorner").method(http_method);
        let request = request.header("content-type", "application/grpc").body(());
        let (response, _) =
            connection.send_request(request.expect("a request"), true).expect("a stream");
        let response = response.await.expect("headers");
        assert_eq!(
            (response.status().as_u16(), &response.headers()["allow"]),
            (405, &"POST".try_into().expect("ASCII"))
        );
    }
}
