//! Servers that violate the contract, and proxies that respond instead of the server.

use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cubes_client::{Client, Code, Error};
use cubes_proto::v1::{StreamCornersResponse, StreamTowersResponse};
use http::{HeaderMap, Response};
use parking_lot::Mutex;
use prost::Message;
use tokio::net::{TcpListener, TcpStream};
use tonic::Status;

use crate::run::*;

/// A mock server's response to one RPC.
#[derive(Clone, Default)]
struct Reply {
    http_status: Option<u16>,
    headers: Vec<(&'static str, &'static str)>,
    messages: Vec<Vec<u8>>,
    trailers: Vec<(&'static str, &'static str)>,
}

fn create_reply(messages: impl IntoIterator<Item = Vec<u8>>) -> Reply {
    Reply {
        messages: Vec::from_iter(messages),
        trailers: vec![("grpc-status", "0")],
        ..Reply::default()
    }
}

fn encode_towers(heights: &[u32], cube_numbers: &[u32]) -> Vec<u8> {
    let heights = heights.to_vec();
    let top_faces = vec![1; cube_numbers.len()];
    StreamTowersResponse { heights, cube_numbers: cube_numbers.to_vec(), top_faces }.encode_to_vec()
}

fn encode_corners(corners: &[i32]) -> Vec<u8> {
    StreamCornersResponse { corners: corners.to_vec() }.encode_to_vec()
}

type CallTimes = Arc<Mutex<Vec<Instant>>>;

async fn serve(reply: Reply) -> (String, CallTimes) {
    serve_sequence(vec![reply]).await
}

/// Sends `replies` in order to the RPCs other than health checks, and repeats the last. Returns the
/// address, and the times of those RPCs.
async fn serve_sequence(replies: Vec<Reply>) -> (String, CallTimes) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let address = listener.local_addr().expect("bound");
    let calls = Arc::new(Mutex::new(Vec::new()));
    let times = calls.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_connection(socket, replies.clone(), times.clone()));
        }
    });
    (address.to_string(), calls)
}

async fn serve_connection(socket: TcpStream, replies: Vec<Reply>, times: CallTimes) -> Option<()> {
    let mut connection = h2::server::handshake(socket).await.ok()?;
    let mut open_requests = Vec::new();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let mut reply = replies[times.lock().len().min(replies.len() - 1)].clone();
        if request.uri().path().ends_with("/Check") {
            reply = Reply { http_status: reply.http_status, ..create_reply([vec![8, 1]]) };
        } else {
            times.lock().push(Instant::now());
        }
        open_requests.push(request);
        let mut head = Response::builder().status(reply.http_status.unwrap_or(200));
        for (name, value) in reply.headers {
            head = head.header(name, value);
        }
        let head = head.header("content-type", "application/grpc").body(()).ok()?;
        let mut body = respond.send_response(head, false).ok()?;
        for message in reply.messages {
            let length = (message.len() as u32).to_be_bytes();
            body.send_data([&[0], &length[..], &message].concat().into(), false).ok()?;
        }
        let mut trailers = HeaderMap::new();
        for (name, value) in reply.trailers {
            trailers.insert(name, value.parse().ok()?);
        }
        body.send_trailers(trailers).ok()?;
    }
    Some(())
}

#[tokio::test(flavor = "multi_thread")]
async fn prints_only_answers_that_fit_their_cases() {
    let large_case = format!("200000\n{}0\n", "1 2 3 4 5 6\n".repeat(200_000));
    let two_cases = &format!("{ONE_CUBE}2{}\n0\n", " 1".repeat(12));
    let first = encode_towers(&[1], &[1]);
    for (input, second, printed, expected_error) in [
        (two_cases, encode_towers(&[2], &[1]), ONE_CUBE_ANSWER, "ended after 1 of 2 cases"),
        (
            two_cases,
            encode_towers(&[], &[1]),
            ONE_CUBE_ANSWER,
            "more layers than the heights allow",
        ),
        (
            two_cases,
            encode_towers(&[1, 1], &[1, 1]),
            ONE_CUBE_ANSWER,
            "more towers than there are cases",
        ),
        (
            two_cases,
            encode_towers(&[u32::MAX], &[1]),
            ONE_CUBE_ANSWER,
            "4294967295 for a case of size 2",
        ),
        (two_cases, encode_towers(&[0], &[]), ONE_CUBE_ANSWER, "value 0 for a case of size 2"),
        (two_cases, encode_towers(&[2], &[1, 3]), ONE_CUBE_ANSWER, "a base cube beyond its case"),
        (
            &large_case,
            encode_towers(&[], &[2]),
            ONE_CUBE_ANSWER,
            "more layers than the heights allow",
        ),
    ] {
        let (address, _) = serve(create_reply([first.clone(), second])).await;
        let result = run(&format!("solve tower --server {address}"), input);
        assert_error(&result, expected_error);
        assert_eq!(result.stdout, printed, "{expected_error}");
    }
    for (second, expected_error) in
        [(&[][..], "1 of 2"), (&[9], "not a Corner"), (&[0, 0], "more values")]
    {
        let (address, _) =
            serve(create_reply([encode_corners(&[1]), encode_corners(second)])).await;
        let result = run(&format!("solve corner --server {address}"), CORNER_SAMPLE);
        assert_error(&result, expected_error);
        assert_eq!(result.stdout, "YES\n");
    }
}

#[tokio::test]
async fn undecodable_response_is_service_error() -> Result<(), Error> {
    for (message, code) in [(vec![0xFF], Code::Internal), (vec![0; 5 << 20], Code::OutOfRange)] {
        let client = Client::connect(serve(create_reply([message])).await.0).await?;
        let error = client.find_corner([1; 6]).await.expect_err("no answer");
        assert!(matches!(error, Error::Service { .. }) && error.code() == Some(code), "{error:?}");
    }
    Ok(())
}

#[tokio::test]
async fn pushback_delays_or_forbids_retry() -> Result<(), Error> {
    let create_rejection = |code, pushback| Reply {
        trailers: vec![
            ("grpc-status", code),
            ("grpc-message", "not %1B[2Jnow"),
            ("grpc-retry-pushback-ms", pushback),
        ],
        ..Reply::default()
    };
    for code in ["8", "14"] {
        let (address, calls) = serve(create_rejection(code, "400")).await;
        let client = Client::connect(address).await?;
        let call = tokio::spawn(async move { client.find_corner([1; 6]).await });
        while calls.lock().len() < 2 && !call.is_finished() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let times = calls.lock().clone();
        assert!(times[1] - times[0] >= Duration::from_millis(400));
        call.abort();
    }
    let (address, calls) = serve(create_rejection("14", "-1")).await;
    let error = Client::connect(address).await?.find_corner([1; 6]).await.expect_err("refused");
    assert_eq!((calls.lock().len(), error.code()), (1, Some(Code::Unavailable)));
    assert!(error.to_string().ends_with("not \\u{1b}[2Jnow"), "{error}");
    assert!(error.source().is_some_and(|source| source.is::<Status>()));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn fails_if_every_attempt_is_rejected_as_stalled() {
    let trailers =
        vec![("grpc-status", "8"), ("grpc-message", "stalled"), ("grpc-retry-pushback-ms", "0")];
    let (address, _) = serve(Reply { trailers, ..create_reply([encode_towers(&[1], &[])]) }).await;
    let result = run(&format!("solve tower --patience 1s --server {address}"), TOWER_SAMPLE);
    assert_error(&result, "no progress");
    assert_error(&result, "stalled");
}

#[tokio::test(flavor = "multi_thread")]
async fn error_starts_with_http_status_if_proxy_responds() {
    for (status, message) in [
        (502, ": HTTP 502 Bad Gateway: a proxy cannot reach the server"),
        (413, ": HTTP 413 Payload Too Large: a proxy limits the size"),
        (404, ": HTTP 404 Not Found: this is not a gRPC server"),
    ] {
        let (address, _) = serve(Reply { http_status: Some(status), ..Reply::default() }).await;
        assert_error(&run(&format!("solve tower --server {address}"), TOWER_SAMPLE), message);
    }
}

#[tokio::test]
async fn keeps_status_if_its_details_are_not_base64() -> Result<(), Error> {
    let status = vec![
        ("grpc-status", "7"),
        ("grpc-message", "denied"),
        ("grpc-status-details-bin", "not base64!"),
    ];
    let in_headers = Reply { headers: status.clone(), ..Reply::default() };
    let in_trailers = Reply { trailers: status, ..Reply::default() };
    for reply in [in_headers, in_trailers] {
        let client = Client::connect(serve(reply).await.0).await?;
        let error = client.find_corner([1; 6]).await.expect_err("denied");
        assert_eq!(error.code(), Some(Code::PermissionDenied));
        assert!(error.to_string().ends_with(": denied"), "{error}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_resource_exhausted_without_delay_from_rate_limiter() {
    let headers = vec![("grpc-status", "8"), ("grpc-message", "rate limited")];
    let mut replies = vec![Reply { headers, ..Reply::default() }; 6];
    replies.push(create_reply([encode_corners(&[0, 1])]));
    let (address, calls) = serve_sequence(replies).await;
    let result = run(&format!("solve corner --server {address}"), CORNER_SAMPLE);
    assert_eq!((result.exit_code, result.stdout.as_str()), (0, "NO\nYES\n"));
    assert_eq!(result.stderr, format!("note: waiting for server http://{address}: rate limited\n"));
    assert_eq!(calls.lock().len(), 7);
}

#[tokio::test(flavor = "multi_thread")]
async fn later_cases_are_not_lost_if_server_responds_before_large_case_ends() {
    let input = format!("2000000\n{}{ONE_CUBE}0\n", "1 2 3 4 5 6\n".repeat(2_000_000));
    let (address, _) = serve(create_reply([encode_towers(&[1], &[1])])).await;
    let output = run_for_stdout(&format!("solve tower --server {address}"), input);
    assert_eq!(output, format!("{ONE_CUBE_ANSWER}\nCase #2\n1\n1 front\n"));
}
