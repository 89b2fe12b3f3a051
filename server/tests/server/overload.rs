//! More clients than fit. The server keeps working, and rejects calls only when it is really full.

use std::time::Duration;

use bytes::Bytes;
use cubes_proto::v1::{BuildTowerRequest, StreamTowersRequest};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tonic::Code;

use crate::client::*;
use crate::load::{assert_peak_within, start_with_memory, start_with_threads_and_memory};
use crate::process::{HANG_TIMEOUT, Server, wait_until};

/// Each of `clients` sends `body` to StreamTowers, again after each error, until it is answered.
async fn assert_all_clients_are_served(mebibytes: usize, clients: usize, body: Bytes) {
    let server = start_with_memory(mebibytes);
    let client = async |_| {
        let connection = open_raw_connection(&server, 1 << 20).await;
        loop {
            match make_raw_call(&connection, "StreamTowers", &[], body.clone()).await.1 {
                status if status.code() == Code::Ok => break,
                status => assert_limit_error(&status, "--max-memory", Retry::AfterDelay),
            }
            sleep(Duration::from_millis(fastrand::u64(250..500))).await;
        }
    };
    timeout(HANG_TIMEOUT, join_all((0..clients).map(client)))
        .await
        .expect("the server keeps working");
    assert_peak_within(&server, mebibytes);
    let rejected_count = server.read_metric(&["cubes_refused_total", "memory_full"]);
    assert!(rejected_count > 0.0, "the clients must overload the server");
    assert_eq!(rejected_count, server.read_metric(&["handled_total", "ResourceExhausted"]));
    wait_until(|| server.read_reserved_bytes() == 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn serves_overload_of_judge_sized_cases() {
    assert_all_clients_are_served(
        32,
        160,
        frame_message(&create_uniform_request(&[500; 100], 50_000)).repeat(4).into(),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn serves_overload_of_maximum_size_messages() {
    assert_all_clients_are_served(
        128,
        60,
        frame_message(&create_uniform_request(&[500; 1390], 695_000)),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn serves_overload_of_named_cubes() {
    let cubes = to_named_cubes(&vec![[1; 6]; 290_000]);
    let request = StreamTowersRequest { case_sizes: vec![500; 580], cubes, packed_cubes: None };
    assert_all_clients_are_served(32, 30, frame_message(&request)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn serves_consecutive_maximum_size_messages_in_32_mib() {
    let server = start_with_memory(32);
    let messages = [280_000, 299_000, 299_000].map(|count| {
        let (case_sizes, cubes) = (vec![500; count / 500], to_named_cubes(&vec![[1; 6]; count]));
        frame_message(&StreamTowersRequest { case_sizes, cubes, packed_cubes: None })
    });
    for encoding in ["identity", "gzip"] {
        let body = messages.each_ref().map(|message| compress_message(encoding, message)).concat();
        let (connection, headers) =
            (open_raw_connection(&server, 1 << 20).await, [("grpc-encoding", encoding)]);
        let (_, status) = make_raw_call(&connection, "StreamTowers", &headers, body.into()).await;
        assert_eq!(status.code(), Code::Ok, "{encoding}: {status:?}");
    }
    assert_peak_within(&server, 32);
}

#[tokio::test(flavor = "multi_thread")]
async fn stays_within_memory_when_case_sizes_are_sent_ahead() {
    let server = start_with_memory(256);
    let early_case_sizes = [
        frame_message(&create_uniform_request(&vec![1; 4_000_000], 0)),
        frame_message(&create_uniform_request(&[], 1)),
    ]
    .concat();
    let early_case_sizes = Bytes::from(early_case_sizes);
    let client = async |_| {
        let (response, mut body) =
            start_raw_call(&open_raw_connection(&server, 65_535).await, "StreamTowers", &[]).await;
        let _may_be_rejected = body.send_data(early_case_sizes.clone(), false);
        let mut response = response.await.expect("headers").into_body();
        (response.data().await.is_some(), response, body)
    };
    let calls = timeout(HANG_TIMEOUT, join_all((0..50).map(client))).await.expect("no hang");
    assert!(calls.iter().filter(|(is_answered, ..)| *is_answered).count() >= 2);
    assert_peak_within(&server, 256);
}

#[tokio::test(flavor = "multi_thread")]
async fn evicts_only_newest_call_when_older_stream_grows() {
    let server = start_with_memory(32);
    let (mut oldest, connection) =
        (TowersCall::open(&server).await, open_raw_connection(&server, 65_535).await);
    // A case that stays open keeps the stream large, and so keeps its age.
    oldest.send(create_uniform_request(&[1, 40_001], 40_001));
    oldest.receive_heights().await;
    let mut newer = Vec::new();
    for count in 1..=6 {
        let (response, mut body) = start_raw_call(&connection, "BuildTower", &[]).await;
        body.send_data(encode_message_prefix(4 << 20), false).expect("sent");
        wait_until(|| server.read_reserved_bytes() > f64::from(count << 22));
        newer.push((response, body));
    }
    let (_, status) =
        make_raw_call(&connection, "BuildTower", &[], encode_message_prefix(4 << 20)).await;
    assert_limit_error(&status, "--max-memory", Retry::AfterDelay);
    find_corner(&server).await.expect("small calls keep working");

    oldest.send(create_uniform_request(&[500; 1000], 500_001));
    oldest.finish().await.1.expect("the newest call is evicted");
    let (newest, _body) = newer.pop().expect("six");
    assert_limit_error(&read_raw_response(newest).await.1, "--max-memory", Retry::AfterDelay);
    assert_eq!(server.read_metric(&["cubes_refused_total", "memory_full"]), 2.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn admits_many_channels_that_stay_open_after_call() {
    let (server, mut channels) = (start_with_memory(32), Vec::new());
    let request = BuildTowerRequest { cubes: to_named_cubes(&[[1; 6]; 3000]) };
    for _ in 0..300 {
        channels.push(connect_client(&server).await);
        channels
            .last_mut()
            .expect("one")
            .build_tower(request.clone())
            .await
            .expect("the call is admitted");
    }
}

#[tokio::test]
async fn solves_small_cases_with_any_colors_in_32_mib() {
    let server = Server::start(&["--max-memory", "32MiB"]);
    for colors in [60_000, 1_000_000, 4_000_000, u32::MAX] {
        for sizes in [&[500; 100][..], &[45_000]] {
            let cubes = generate_random_cubes(sizes.iter().sum::<u32>() as usize, colors);
            let request = StreamTowersRequest {
                packed_cubes: pack_cubes(&cubes, 4),
                ..create_uniform_request(sizes, 0)
            };
            call_stream_towers(&server, [request]).await.1.expect("it fits");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn releases_queue_permit_when_client_does_not_read() {
    let server = Server::start_with_metrics(&["--max-memory", "128MiB", "--stall-timeout", "1h"]);
    let (_response, mut body) =
        start_raw_call(&open_raw_connection(&server, 0).await, "StreamTowers", &[]).await;
    // Four responses are in flight, so the fifth stops the stream just as its large case starts.
    for solved in 1..=4 {
        body.send_data(frame_message(&create_uniform_request(&[1], 1)), false).expect("queued");
        wait_until(|| server.read_metric(&["msg_sent_total", "StreamTowers"]) == f64::from(solved));
    }
    let huge = StreamTowersRequest {
        case_sizes: vec![1, 10_000_000],
        ..create_distinct_color_requests(10).remove(0)
    };
    body.send_data(frame_message(&huge), false).expect("queued");
    wait_until(|| server.read_metric(&["msg_sent_total", "StreamTowers"]) == 5.0);
    call_stream_towers(&server, create_distinct_color_requests(100_000))
        .await
        .1
        .expect("it gets a queue permit");
}

/// Each message makes and frees several blocks of 200 kB, which the allocator caches.
#[tokio::test(flavor = "multi_thread")]
async fn returns_freed_blocks_when_server_is_full() {
    let server = start_with_threads_and_memory("2", 32);
    let requests = vec![create_uniform_request(&[1; 50_000], 50_000); 4];
    let clients = (0..80).map(async |_| {
        for _ in 0..20 {
            if let (_, Err(status)) = call_stream_towers(&server, requests.clone()).await {
                assert_limit_error(&status, "--max-memory", Retry::AfterDelay);
                sleep(Duration::from_millis(250)).await;
            }
        }
    });
    join_all(clients).await;
    assert!(server.read_metric(&["handled_total", "StreamTowers", "\"OK\""]) >= 80.0);
    assert!(
        server.read_metric(&["cubes_refused_total", "memory_full"]) > 0.0,
        "the server must be full"
    );
    assert_peak_within(&server, 32);
}
