//! Many well-behaved clients at once. None is rejected, and memory stays within its limit.

use cubes_proto::HEARTBEAT_KEY;
use cubes_proto::v1::{BuildTowerRequest, StreamTowersRequest, StreamTowersResponse};
use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::io::AsyncReadExt;
use tonic::Code;
use tonic::codec::CompressionEncoding::Gzip;

use crate::client::*;
use crate::connections::start_with_ulimit;
use crate::frames::*;
use crate::process::{FREE_PORT_ARGUMENTS, Server, create_workspace_command, wait_until};

/// It has the threads of a larger machine, because the allocator keeps memory for each.
pub fn start_with_memory(mebibytes: usize) -> Server {
    start_with_threads_and_memory("16", mebibytes)
}

pub fn start_with_threads_and_memory(threads: &str, mebibytes: usize) -> Server {
    let mut command = create_workspace_command("cubes-server");
    command.env("TOKIO_WORKER_THREADS", threads).args(["--max-memory", &format!("{mebibytes}MiB")]);
    Server::spawn(command.args(FREE_PORT_ARGUMENTS))
}

/// Only Linux reports the peak.
#[track_caller]
pub fn assert_peak_within(server: &Server, mebibytes: usize) {
    #[cfg(target_os = "linux")]
    assert!(
        server.read_status_mebibytes("VmHWM") <= mebibytes * 3 / 2 + 32,
        "{} MiB",
        server.read_status_mebibytes("VmHWM")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn admits_many_idle_compressed_streams() {
    let server = start_with_memory(32);
    let (client, mut streams) = (connect_client(&server).await.send_compressed(Gzip), Vec::new());
    let cubes: Vec<_> = (0..500)
        .map(|cube| std::array::from_fn(|face| cube * (cube + face as u32) % 101))
        .collect();
    let request = StreamTowersRequest {
        case_sizes: vec![500],
        cubes: to_named_cubes(&cubes),
        packed_cubes: None,
    };
    for _ in 0..200 {
        let requests = tokio_stream::once(request.clone()).chain(tokio_stream::pending());
        let mut responses =
            client.clone().stream_towers(requests).await.expect("headers").into_inner();
        responses.message().await.expect("it is not rejected");
        streams.push(responses);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_all_cases_when_clients_pause_reading() {
    let server = start_with_memory(64);
    let mut calls = Vec::new();
    // Each holds about 1.4 MiB, so together they fill two thirds of the memory.
    for _ in 0..30 {
        let (response, mut body) =
            start_raw_call(&open_raw_connection(&server, 65_535).await, "StreamTowers", &[]).await;
        body.send_data(
            frame_message(&create_uniform_request(&[500; 40], 20_000)).repeat(20).into(),
            true,
        )
        .expect("queued");
        calls.push((response, body));
    }
    wait_until(|| server.read_metric(&["cubes_solved_total"]) >= 30.0 * 40_000.0);
    for (response, _body) in calls {
        assert_eq!(read_raw_response(response).await.1.code(), Code::Ok);
    }
    assert_eq!(server.read_metric(&["cubes_solved_total"]), 30.0 * 400_000.0);
    assert_peak_within(&server, 64);
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_tiny_frames_within_memory_when_clients_read_late() {
    const MESSAGE_COUNT: usize = 5000;
    let server = start_with_memory(32);
    let (request, mut calls) = (frame_message(&create_uniform_request(&[1], 1)), Vec::new());
    for _ in 0..2 {
        let connection = open_raw_connection(&server, 100).await;
        for _ in 0..75 {
            let (response, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
            for sent_count in 1..=MESSAGE_COUNT {
                body.send_data(request.clone(), sent_count == MESSAGE_COUNT)
                    .expect("one frame each");
            }
            calls.push((response, body));
        }
    }
    // The streams' windows are full of unread requests.
    wait_until(|| server.read_reserved_bytes() > 150.0 * 40_000.0);
    let expected_response = frame_message(&StreamTowersResponse {
        heights: vec![1],
        cube_numbers: vec![1],
        top_faces: vec![1],
    });
    let results = join_all(
        calls.into_iter().map(async |(response, _body)| read_raw_response(response).await),
    )
    .await;
    for (bytes, status) in results {
        assert_eq!(
            (status.code(), bytes.len()),
            (Code::Ok, MESSAGE_COUNT * expected_response.len()),
            "{status:?}"
        );
    }
    assert_peak_within(&server, 32);
}

#[tokio::test(flavor = "multi_thread")]
async fn queues_large_cases_and_returns_memory_afterwards() {
    let (server, requests) = (start_with_memory(128), create_distinct_color_requests(200_000));
    let results = join_all((0..12).map(|_| call_stream_towers(&server, requests.clone()))).await;
    for (_, status) in results {
        status.expect("it is not rejected");
    }
    assert_peak_within(&server, 128);
    #[cfg(target_os = "linux")]
    wait_until(|| server.read_status_mebibytes("VmRSS") < 48);
}

/// Starts a case that is expected to need all the memory there is for large cases.
pub async fn start_huge_case(server: &Server) -> TowersCall {
    let call = TowersCall::open(server).await;
    call.send(StreamTowersRequest {
        case_sizes: vec![10_000_000],
        ..create_distinct_color_requests(10).remove(0)
    });
    call
}

#[tokio::test(flavor = "multi_thread")]
async fn starts_large_case_behind_slow_senders() {
    let server = start_with_memory(128);
    let _slow_calls = join_all((0..3).map(|_| start_huge_case(&server))).await;
    wait_until(|| server.read_metric(&["cubes_solved_total"]) == 30.0);
    call_stream_towers(&server, create_distinct_color_requests(100_000))
        .await
        .1
        .expect("it gets a queue permit");
}

#[tokio::test(flavor = "multi_thread")]
async fn sends_heartbeats_to_queued_case_and_serves_small_calls() {
    let server = start_with_memory(128);
    // Each of these keeps its queue permit for a quarter of a second.
    let _queued_calls = join_all((0..200).map(|_| start_huge_case(&server))).await;
    wait_until(|| server.read_metric(&["grpc_server_msg_received_total", "StreamTowers"]) == 200.0);

    let mut request =
        tonic::Request::new(tokio_stream::iter(create_distinct_color_requests(60_000)));
    request.metadata_mut().insert(HEARTBEAT_KEY, 100.into());
    let mut waiting =
        connect_client(&server).await.stream_towers(request).await.expect("headers").into_inner();
    assert_eq!(
        waiting.message().await.expect("a heartbeat"),
        Some(StreamTowersResponse::default())
    );

    call_stream_towers(&server, [create_uniform_request(&[50_000], 50_000)])
        .await
        .1
        .expect("a case that is not large");
    check_health(&server).await;
    assert!(server.read_metric(&["cubes_waiting_cases"]) > 0.0);
    assert!(
        server.read_metric(&["cubes_solved_total"]) < 52_000.0,
        "no case has bypassed the queue"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn reserves_cubes_of_queued_unary_call() {
    let server = start_with_memory(128);
    let _queued_calls = join_all((0..200).map(|_| start_huge_case(&server))).await;
    wait_until(|| server.read_metric(&["grpc_server_msg_received_total", "StreamTowers"]) == 200.0);

    wait_until(|| server.read_metric(&["cubes_waiting_cases"]) > 0.0);
    let (_response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "BuildTower", &[]).await;
    let initial_bytes = server.read_reserved_bytes();
    let request = BuildTowerRequest { cubes: to_named_cubes(&vec![[1; 6]; 250_000]) };
    body.send_data(frame_message(&request), true).expect("queued");
    wait_until(|| server.read_metric(&["grpc_server_msg_received_total", "\"BuildTower\""]) == 1.0);
    // The message's 14 bytes for each cube are freed, and the 6 decoded bytes stay.
    wait_until(|| server.read_reserved_bytes() - initial_bytes < 250_000.0 * 12.0);
    assert!(server.read_reserved_bytes() - initial_bytes > 250_000.0 * 6.0);
    assert_eq!(server.read_metric(&["grpc_server_handled_total", "\"BuildTower\""]), 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn limits_unread_health_checks() {
    let (server, mut calls) = (start_with_memory(16), Vec::new());
    for _ in 0..20 {
        let connection = open_raw_connection(&server, 0).await;
        for _ in 0..200 {
            let (response, mut body) =
                start_raw_call(&connection, "/grpc.health.v1.Health/Check", &[]).await;
            // An error may already have ended the stream.
            let _ = body.send_data(encode_message_prefix(0), true);
            calls.push(response.await.expect("headers"));
        }
    }
    assert_eq!(server.read_metric(&["cubes_refused_total", "health_checks_full"]), 4000.0 - 256.0);
    assert_peak_within(&server, 16);
}

#[tokio::test(flavor = "multi_thread")]
async fn finishes_oldest_case_when_started_cases_exceed_memory() {
    let server = start_with_memory(64);
    // The first cube has small colors, so each case is expected to be small.
    let first = StreamTowersRequest { case_sizes: vec![150_001], ..create_uniform_request(&[], 1) };
    let mut requests = create_distinct_color_requests(150_000);
    requests[0].case_sizes.clear();
    let mut calls = Vec::new();
    // A call's age counts from when it first becomes a large call, so each grows in turn.
    for started in 1..=6 {
        let call = TowersCall::open(&server).await;
        call.send(first.clone());
        call.send(requests[0].clone());
        wait_until(|| server.read_metric(&["cubes_solved_total"]) == f64::from(started * 10_001));
        calls.push(call);
    }
    for request in &requests[1..] {
        calls.iter().for_each(|call| call.send(request.clone()));
    }
    let results = join_all(calls.into_iter().map(TowersCall::finish)).await;
    results[0].1.as_ref().expect("the oldest finishes");
    let errors: Vec<_> = results.iter().filter_map(|(_, status)| status.as_ref().err()).collect();
    assert!(!errors.is_empty(), "the cases must exceed the memory");
    for status in errors {
        assert_limit_error(status, "--max-memory", Retry::AfterDelay);
    }
    assert_peak_within(&server, 64);
}

#[tokio::test(flavor = "multi_thread")]
async fn admits_call_beside_many_idle_connections_and_streams() {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit {
        current: Some(limit.maximum.unwrap_or(u64::MAX).min(8192)),
        ..limit
    };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, raised)
        .expect("within the hard limit");

    let server = start_with_ulimit("-S -n 512");
    let (mut sockets, mut streams) = (Vec::new(), Vec::new());
    for _ in 0..1100 {
        sockets.push(connect_and_send(&server, b"").await);
    }
    for _ in 0..6 {
        let connection = open_raw_connection(&server, 65_535).await;
        for _ in 0..200 {
            let (response, body) = start_raw_call(&connection, "StreamTowers", &[]).await;
            let response = response.await.expect("headers");
            assert!(!response.headers().contains_key("grpc-status"));
            streams.push((response, body));
        }
    }
    find_corner(&server).await.expect("the call is admitted");
    assert!(server.read_metric(&["cubes_open_connections"]) >= 1106.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn reserves_memory_for_unread_http_errors() {
    let server = Server::start_with_metrics(&[]);
    let mut connection = open_raw_connection(&server, 0).await;
    let mut responses = Vec::new();
    for _ in 0..100 {
        let request = http::Request::get("http://test/").body(()).expect("a request");
        let (response, _) = connection.send_request(request, true).expect("a stream");
        responses.push(response.await.expect("headers"));
    }
    assert!(server.read_reserved_bytes() > 100.0 * 10_000.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn answers_http1_call_that_is_queued_longer_than_stall_timeout() {
    let options = ["--max-memory=128MiB", "--stall-timeout=1s", "--grpc-web=https://app.test"];
    let server = Server::start_with_metrics(&options);
    // Each keeps its queue permit for a quarter of a second.
    let _calls_ahead = join_all((0..16).map(|_| start_huge_case(&server))).await;
    wait_until(|| server.read_metric(&["grpc_server_msg_received_total", "StreamTowers"]) == 16.0);

    let body = frame_message(&BuildTowerRequest { cubes: to_named_cubes(&vec![[1; 6]; 60_000]) });
    let head = format_grpc_web_head(body.len());
    let mut socket = connect_and_send(&server, &[head.as_bytes(), &body].concat()).await;
    let mut response = Vec::new();
    socket.read_to_end(&mut response).await.expect("a response");
    assert!(String::from_utf8_lossy(&response).contains("grpc-status:0"));
}
