//! Each limit rejects the call that exceeds it, frees what that call held, and affects no other.

use cubes_proto::v1::{self, BuildTowerRequest};
use tonic::codec::CompressionEncoding;

use crate::client::*;
use crate::load::assert_peak_within;
use crate::process::{Server, wait_until};

const MIB: f64 = (1 << 20) as f64;

#[tokio::test]
async fn rejects_oversized_message_before_or_after_decompression() {
    let server = Server::start(&[]);
    let connection = open_raw_connection(&server, 65_535).await;
    for (method, limit) in
        [("BuildTower", 4 << 20), ("StreamTowers", 4 << 20), ("/grpc.health.v1.Health/Check", 4096)]
    {
        let (response, mut body) = start_raw_call(&connection, method, &[]).await;
        body.send_data(encode_message_prefix(limit + 1), false).expect("sent");
        assert_limit_error(
            &read_raw_response(response).await.1,
            "message size limit",
            Retry::Never,
        );
    }
    let mut compressing_client =
        connect_client(&server).await.send_compressed(CompressionEncoding::Gzip);
    let error = compressing_client
        .build_tower(BuildTowerRequest { cubes: to_named_cubes(&vec![[1; 6]; 400_000]) })
        .await;
    assert_limit_error(&error.expect_err("too large"), "size limit", Retry::Never);
}

#[tokio::test]
async fn answers_messages_before_rejected_prefix_in_same_frame() {
    let server = Server::start(&["--max-memory", "2MiB"]);
    let connection = open_raw_connection(&server, 65_535).await;
    let expected_response =
        v1::StreamTowersResponse { heights: vec![1], cube_numbers: vec![1], top_faces: vec![1] };
    for (length, limit) in [(5 << 20, "message size limit"), (3 << 20, "--max-memory")] {
        let (response, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
        body.send_data(
            [
                frame_message(&create_uniform_request(&[1], 1)).repeat(3),
                encode_message_prefix(length).into(),
            ]
            .concat()
            .into(),
            false,
        )
        .expect("sent");
        let (responses, status) = read_raw_response(response).await;
        assert_eq!(responses.len(), 3 * frame_message(&expected_response).len());
        assert_limit_error(&status, limit, Retry::Never);
    }
}

#[tokio::test]
async fn rejects_case_above_max_cubes_after_earlier_cases() {
    let server = Server::start(&["--max-cubes", "3"]);
    let mut call = TowersCall::open(&server).await;
    call.send(create_uniform_request(&[3, 4], 4));
    assert_eq!(call.receive_heights().await, [3]);
    assert_limit_error(
        &call.next().await.expect_err("too large"),
        "--max-cubes of 3",
        Retry::Never,
    );

    let single = connect_client(&server)
        .await
        .build_tower(BuildTowerRequest { cubes: to_named_cubes(&[[1; 6]; 4]) })
        .await;
    assert_limit_error(&single.expect_err("too large"), "--max-cubes of 3", Retry::Never);
}

#[tokio::test]
async fn rejects_case_above_max_memory_permanently() {
    let server = Server::start(&["--max-memory", "16MiB"]);
    let (_, status) = call_stream_towers(&server, create_distinct_color_requests(200_000)).await;
    assert_limit_error(&status.expect_err("too large"), "--max-memory of 16.0 MiB", Retry::Never);
}

#[tokio::test(flavor = "multi_thread")]
async fn never_sends_retryable_error_to_only_client() {
    for limit in ["1200KiB", "2MiB", "3MiB"] {
        let server = Server::start_with_metrics(&["--max-memory", limit]);
        let mut results = Vec::new();
        for size in (1000..100_000).step_by(2000) {
            wait_until(|| server.read_reserved_bytes() == 0.0);
            results.push(
                call_stream_towers(&server, [create_uniform_request(&[size], size as usize)])
                    .await
                    .1,
            );
        }
        let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
        assert!((1..results.len()).contains(&errors.len()), "the sizes must cross {limit}");
        for status in errors {
            assert_limit_error(status, "--max-memory", Retry::Never);
        }
    }
}

#[tokio::test]
async fn reserves_no_direct_table_for_hashed_colors() {
    let server = Server::start(&["--max-memory", "32MiB"]);
    let request = v1::StreamTowersRequest {
        packed_cubes: pack_cubes(&vec![[u32::MAX; 6]; 50_000], 4),
        ..create_uniform_request(&[50_000], 0)
    };
    call_stream_towers(&server, [request]).await.1.expect("it fits");
}

#[tokio::test(flavor = "multi_thread")]
async fn reserves_memory_for_message_prefix_but_not_case_size() {
    let server = Server::start_with_metrics(&[]);
    let mut call = TowersCall::open(&server).await;
    call.send(create_uniform_request(&[10_000_000], 1));
    call.send(create_uniform_request(&[], 0));
    assert_eq!(call.receive_heights().await, [0; 0]);
    assert!(server.read_reserved_bytes() < MIB);

    let (_response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "BuildTower", &[]).await;
    body.send_data(encode_message_prefix(4 << 20), false).expect("sent");
    wait_until(|| server.read_reserved_bytes() > 4.0 * MIB);
}

#[tokio::test]
async fn serves_only_health_above_max_streams() {
    let server = Server::start(&["--max-streams", "2"]);
    let (first, _second) = (TowersCall::open(&server).await, TowersCall::open(&server).await);
    assert_limit_error(
        &find_corner(&server).await.expect_err("full"),
        "--max-streams of 2",
        Retry::AfterDelay,
    );
    check_health(&server).await;
    first.finish().await.1.expect("a clean end");
    find_corner(&server).await.expect("the permit is free");
}

#[tokio::test(flavor = "multi_thread")]
async fn frees_memory_and_counts_cancellation_on_reset() {
    let server = Server::start_with_metrics(&[]);
    let (_response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[2_000_000], 500_000)), false)
        .expect("sent");
    wait_until(|| server.read_reserved_bytes() > 3.0 * MIB);
    body.send_reset(h2::Reason::CANCEL);
    wait_until(|| server.read_reserved_bytes() < MIB);
    wait_until(|| server.read_metric(&["handled_total", "StreamTowers", "Canceled"]) == 1.0);
}

#[tokio::test]
async fn rejects_4_mib_of_empty_cubes_or_requests_within_small_memory() {
    let server = Server::start(&["--max-memory", "32MiB"]);
    let request = BuildTowerRequest { cubes: vec![v1::Cube::default(); 2 << 20] };
    let status = connect_client(&server).await.build_tower(request).await.expect_err("no colors");
    assert_eq!(status.message(), "cubes[0].front is not set");

    let batch = v1::BatchBuildTowersRequest { requests: vec![Default::default(); 2 << 20] };
    let status =
        connect_client(&server).await.batch_build_towers(batch).await.expect_err("no cubes");
    assert!(status.message().starts_with("requests[0].cubes is empty"), "{status:?}");
    assert_peak_within(&server, 0);
}

#[tokio::test]
async fn logs_and_counts_each_limit_error_by_reason() {
    let server = Server::start_with_metrics(&["--max-streams", "1", "--max-cubes", "1"]);
    let connection = open_raw_connection(&server, 65_535).await;
    let large = "x".repeat(17_000);
    let very_large = "x".repeat(200_000);
    for (method, metadata, request, reason, text) in [
        ("BuildTower", "", encode_message_prefix(5 << 20), "message_too_large", "to StreamTowers"),
        (
            "BatchBuildTowers",
            "",
            encode_message_prefix(5 << 20),
            "message_too_large",
            "smaller batches",
        ),
        ("CheckTower", "", encode_message_prefix(5 << 20), "message_too_large", "cubes check"),
        (
            "StreamTowers",
            "",
            frame_message(&create_uniform_request(&[2], 2)),
            "case_too_large",
            "--max-cubes",
        ),
        (
            "FindCorner",
            &large,
            encode_message_prefix(0),
            "metadata_too_large",
            "metadata size limit",
        ),
        (
            "FindCorner",
            &very_large,
            encode_message_prefix(0),
            "metadata_too_large",
            "metadata size limit",
        ),
    ] {
        let before = server.read_metric(&["cubes_refused_total", reason]);
        let (_, status) =
            make_raw_call(&connection, method, &[("x-note", metadata)], request).await;
        assert_limit_error(&status, text, Retry::Never);
        server.wait_for_log_line(text);
        assert_eq!(server.read_metric(&["cubes_refused_total", reason]), before + 1.0);
    }
    assert_eq!(server.read_metric(&["cubes_refused_total", "_full"]), 0.0);
    let _open_call = TowersCall::open(&server).await;
    find_corner(&server).await.expect_err("full");
    assert_eq!(server.read_metric(&["cubes_refused_total", "streams_full"]), 1.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn frees_buffers_of_large_message_while_stream_stays_open() {
    let server = Server::start_with_metrics(&["--max-memory", "32MiB"]);
    let mut calls = Vec::new();
    for _ in 0..20 {
        let mut call = TowersCall::open(&server).await;
        call.send(create_uniform_request(&[50_000; 12], 600_000));
        for _ in 0..12 {
            assert_eq!(call.receive_heights().await, [50_000]);
        }
        call.send(create_uniform_request(&[1], 1));
        assert_eq!(call.receive_heights().await, [1]);
        calls.push(call);
    }
    // Each has its own connection, whose read buffer is most of this.
    wait_until(|| server.read_reserved_bytes() < 20.0 * 0.35 * MIB);
}

#[tokio::test(flavor = "multi_thread")]
async fn solves_large_case_within_same_memory_for_any_message_size() {
    let cubes = generate_random_cubes(600_000, 4_000_000);
    let reserved_bytes = [50_000, 40_000, 1000].map(async |message_cubes| {
        let server = Server::start_with_metrics(&["--max-memory", "128MiB"]);
        let mut call = TowersCall::open(&server).await;
        call.send(create_uniform_request(&[600_001], 0));
        for chunk in cubes.chunks(message_cubes) {
            call.send(v1::StreamTowersRequest {
                packed_cubes: pack_cubes(chunk, 4),
                ..Default::default()
            });
        }
        // The response to an empty request shows that all the cubes before it are solved.
        call.send(create_uniform_request(&[], 0));
        assert_eq!(call.receive_heights().await, [0; 0]);
        server.read_reserved_bytes()
    });
    let reserved_bytes = futures_util::future::join_all(reserved_bytes).await;
    let is_similar = |bytes: &f64| (bytes - reserved_bytes[0]).abs() < MIB;
    assert!(reserved_bytes.iter().all(is_similar), "{reserved_bytes:?}");
}
