//! What the server reserves, against what it allocates.

use std::thread;

use allocation_counter::{AllocationInfo, measure};
use bytes::Bytes;
use cubes_proto::v1::{self, StreamCornersRequest, StreamTowersRequest};
use cubes_server::{Config, Hooks, serve_with};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tonic::Code;

use crate::client::*;
use crate::process::Endpoint;

const CUBE_COUNT: u32 = 60_000;

/// A slice reserves memory for the tallest possible towers, and for links that cannot be pruned.
const SLICE_OVERHEAD_BYTES: f64 = 2.4e6;

/// Depending on timing, the heap also holds up to this much for `h2`'s read buffer. The connection
/// reserves that, so the limit on one call does not cover it.
const READ_BUFFER_BYTES: f64 = (256 << 10) as f64;

/// A server on one thread of this process, since allocations are counted for each thread.
struct HeapProfiledServer {
    endpoint: Endpoint,
    metrics: Endpoint,
    heap_queries: mpsc::UnboundedSender<oneshot::Sender<AllocationInfo>>,
}

impl HeapProfiledServer {
    async fn start(max_memory: usize) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("a runtime");
        let listen = || {
            let (_context, listener) =
                (runtime.enter(), std::net::TcpListener::bind("127.0.0.1:0"));
            let listener = listener.expect("a port");
            listener.set_nonblocking(true).expect("an option");
            (
                Endpoint { address: listener.local_addr().expect("bound").to_string() },
                TcpListener::from_std(listener).expect("a listener"),
            )
        };
        let ((endpoint, listener), (metrics, metrics_listener)) = (listen(), listen());
        let hooks = Hooks { metrics_listener: Some(metrics_listener), ..Hooks::default() };
        let config = Config { max_memory, ..Config::default() };
        runtime.spawn(serve_with(listener, config, hooks, std::future::pending()));
        let (heap_queries, mut query_receiver) = mpsc::unbounded_channel::<oneshot::Sender<_>>();
        thread::spawn(move || {
            loop {
                let mut reply_sender = None;
                let heap = measure(|| reply_sender = runtime.block_on(query_receiver.recv()));
                let Some(reply_sender) = reply_sender else { return };
                let _ = reply_sender.send(heap);
            }
        });
        let server = Self { endpoint, metrics, heap_queries };
        server.read_reserved_bytes();
        server.take_allocation_info().await;
        server
    }

    /// What has been allocated since the last time.
    async fn take_allocation_info(&self) -> AllocationInfo {
        let (reply_sender, reply) = oneshot::channel();
        self.heap_queries.send(reply_sender).expect("it runs");
        reply.await.expect("it runs")
    }

    /// Waits until the server stops allocating, and returns the bytes that its calls hold.
    async fn wait_for_stable_heap(&self) -> f64 {
        let mut held_bytes = 0.0;
        loop {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            let heap = self.take_allocation_info().await;
            held_bytes += heap.bytes_current as f64;
            if heap.count_total < 5 && held_bytes > 1e4 {
                return held_bytes;
            }
        }
    }

    fn read_reserved_bytes(&self) -> f64 {
        self.metrics.read_metric(&["cubes_memory_used_bytes"])
    }
}

/// Every kind of large request, as its name, its method and its message.
fn create_large_requests(colors: u32) -> [(&'static str, &'static str, Bytes); 9] {
    let cubes = generate_random_cubes(CUBE_COUNT as usize, colors);
    let width = [1, 2, 4, 4][colors.ilog2() as usize / 8];
    let (named, packed) = (to_named_cubes(&cubes), pack_cubes(&cubes, width));
    let requests =
        named.chunks(5).map(|case| v1::BuildTowerRequest { cubes: case.to_vec() }).collect();
    let layers = vec![v1::Layer { cube_number: 1, top_face: 1 }; CUBE_COUNT as usize];
    let towers = |size: u32, cubes, packed_cubes| {
        let case_sizes = vec![size; (CUBE_COUNT / size) as usize];
        frame_message(&StreamTowersRequest { case_sizes, cubes, packed_cubes })
    };
    let corners =
        |cubes, packed_cubes| frame_message(&StreamCornersRequest { cubes, packed_cubes });
    [
        ("one case", "BuildTower", frame_message(&v1::BuildTowerRequest { cubes: named.clone() })),
        (
            "one case",
            "CheckTower",
            frame_message(&v1::CheckTowerRequest { cubes: named.clone(), layers }),
        ),
        ("named", "StreamTowers", towers(500, named.clone(), None)),
        ("tiny cases", "StreamTowers", towers(1, Vec::new(), packed.clone())),
        ("small cases", "StreamTowers", towers(500, Vec::new(), packed.clone())),
        ("one case", "StreamTowers", towers(CUBE_COUNT, Vec::new(), packed.clone())),
        ("named", "StreamCorners", corners(named, None)),
        ("packed", "StreamCorners", corners(Vec::new(), packed)),
        (
            "small cases",
            "BatchBuildTowers",
            frame_message(&v1::BatchBuildTowersRequest { requests }),
        ),
    ]
}

/// Returns the status and the peak heap of a call on a server that lets one call use `bytes`.
async fn call_with_memory_limit(
    bytes: f64,
    method: &str,
    encoding: &str,
    body: Bytes,
) -> (Code, f64) {
    let server = HeapProfiledServer::start((bytes * 4.0 / 3.0) as usize + (1 << 20)).await;
    let connection = open_raw_connection(&server.endpoint, 1 << 20).await;
    let (_, status) =
        make_raw_call(&connection, method, &[("grpc-encoding", encoding)], body).await;
    (status.code(), server.take_allocation_info().await.bytes_max as f64)
}

#[tokio::test(flavor = "multi_thread")]
async fn admits_call_only_if_limit_covers_its_peak_heap() {
    for colors in [100, 60_000, 4_000_000, u32::MAX] {
        for (kind, method, message) in create_large_requests(colors) {
            for encoding in ["identity", "gzip", "deflate"] {
                let body = compress_message(encoding, &message);
                let call_with_limit =
                    |bytes| call_with_memory_limit(bytes, method, encoding, body.clone());
                let (_, peak) = call_with_limit(1e8).await;
                let name = format!("{method}, {kind}, {colors} colors, {encoding}: {peak} bytes");
                let call_peak = peak - READ_BUFFER_BYTES;
                assert_eq!(
                    call_with_limit(0.8 * call_peak).await.0,
                    Code::ResourceExhausted,
                    "{name}"
                );
                assert_eq!(
                    call_with_limit(1.6 * peak + SLICE_OVERHEAD_BYTES).await.0,
                    Code::Ok,
                    "{name}"
                );
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reservations_match_heap_of_waiting_calls() {
    let [(.., unary), _, (.., named), (.., tiny), _, (.., large), _, (.., corners), _] =
        create_large_requests(100);
    let judge_sized =
        frame_message(&v1::BuildTowerRequest { cubes: to_named_cubes(&[[1; 6]; 3000]) });
    let small = frame_message(&create_uniform_request(&[1], 1));
    let declared = frame_message(&create_uniform_request(&vec![1; 500_000], 1));
    let open_window = 1 << 20;
    for (name, method, body, window, half_closes, call_count) in [
        ("channels", "BuildTower", judge_sized, open_window, true, 1),
        ("small streams", "StreamTowers", small.clone(), open_window, false, 100),
        ("named streams", "StreamTowers", named, open_window, false, 2),
        (
            "growing messages",
            "StreamTowers",
            [large, tiny.clone()].concat().into(),
            open_window,
            false,
            2,
        ),
        ("declared cases", "StreamTowers", declared, open_window, false, 2),
        ("corner streams", "StreamCorners", corners, open_window, false, 2),
        ("half messages", "BuildTower", unary.slice(..500_000), open_window, false, 2),
        ("unread towers", "StreamTowers", tiny.repeat(4).into(), 0, false, 2),
        ("unread tiny towers", "StreamTowers", small.repeat(20_000).into(), 0, false, 2),
        ("unread unary towers", "BuildTower", unary, 0, true, 2),
    ] {
        let (server, mut open_calls) = (HeapProfiledServer::start(1 << 30).await, Vec::new());
        for _ in 0..4 {
            let connection = open_raw_connection(&server.endpoint, window).await;
            for _ in 0..call_count {
                let (response, mut request) = start_raw_call(&connection, method, &[]).await;
                request.send_data(body.clone(), half_closes).expect("queued");
                open_calls.push((connection.clone(), response, request));
            }
        }
        let held_bytes = server.wait_for_stable_heap().await;
        let reserved = server.read_reserved_bytes();
        // The fixed memory also covers each call's buffer for small frames, which these calls have
        // freed, and each connection's two HPACK tables, which they have not filled.
        let max_reserved = 1.2 * held_bytes + f64::from(4 * (call_count + 2) * 4096);
        assert!(
            (0.85 * held_bytes..max_reserved).contains(&reserved),
            "{name}: {reserved} for {held_bytes}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn frees_request_trailers_before_response_is_read() {
    const TRAILER_BYTES: usize = 100_000;
    let server = HeapProfiledServer::start(1 << 30).await;
    let connection = open_raw_connection(&server.endpoint, 0).await;
    let value = HeaderValue::try_from("x".repeat(TRAILER_BYTES)).expect("a header value");
    let trailers = HeaderMap::from_iter([(HeaderName::from_static("x-note"), value)]);
    let mut responses = Vec::new();
    for _ in 0..20 {
        let (response, mut request) = start_raw_call(&connection, "StreamTowers", &[]).await;
        request.send_data(frame_message(&create_uniform_request(&[1], 1)), false).expect("queued");
        responses.push(response.await.expect("headers"));
        request.send_trailers(trailers.clone()).expect("queued");
    }
    let unreserved_bytes = server.wait_for_stable_heap().await - server.read_reserved_bytes();
    assert!(unreserved_bytes < 5.0 * TRAILER_BYTES as f64, "{unreserved_bytes}");
}
